export interface LogLine {
  /** A worker's name, `scheduler`, or `job ID` for what setup and the batch system printed. */
  readonly source: string;
  readonly text: string;
}

/** Without either key, everything. A worker's selection includes its job's own log. */
export interface LogSelection {
  readonly worker?: string | undefined;
  readonly job?: string | undefined;
}

export interface LogReader {
  /** The whole lines written since the last call. With `flush`, unfinished last lines too. */
  read(flush?: boolean): Promise<{ readonly lines: readonly LogLine[]; readonly more: boolean }>;
}

export const SCHEDULER_SOURCE = 'scheduler';

export function jobSource(id: string): string {
  return `job ${id}`;
}

export function formatLogLine({ source, text }: LogLine): string {
  return `[${source}] ${text}`;
}

export type LogLevel = 'error' | 'warning' | 'plain';

/** A traceback's indented lines take the level of the line before. */
export function levelOf(text: string, previous: LogLevel): LogLevel {
  if (/ - (ERROR|CRITICAL) - |^Traceback \(|^[\w.]*(Error|Exception)\b|^\S+: error: /.test(text)) return 'error';
  if (/ - WARNING - |\b\w*Warning: /.test(text)) return 'warning';
  return text.startsWith(' ') ? previous : 'plain';
}
