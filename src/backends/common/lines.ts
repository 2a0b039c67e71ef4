import { stripVTControlCharacters } from 'node:util';
import type { LogLine } from '../../model/logs';

const LONGEST_LINE = 1024 * 1024;
const LONGEST_TRACEBACK = 5000;
const TIMESTAMP = /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3}/;
const TIMESTAMP_DIGITS = [2, 3, 5, 6, 8, 9, 11, 12, 14, 15, 17, 18, 20, 21, 22];
const ZERO = '0'.charCodeAt(0);

/** Turns one log's bytes, however they are cut, into plain whole lines. */
export class LineSplitter {
  private readonly decoder = new TextDecoder();
  private unfinished = '';
  private held: string[] = [];

  /** `midLine` drops the fragment that reading from the middle of a file begins with. */
  constructor(private midLine: boolean) {}

  get isHolding(): boolean {
    return this.unfinished !== '' || this.held.length > 0;
  }

  push(bytes: Uint8Array, flush: boolean): string[] {
    const lines = (this.unfinished + this.decoder.decode(bytes, { stream: !flush })).split('\n');
    this.unfinished = lines.pop() ?? '';
    if (this.midLine && lines.length > 0) {
      lines.shift();
      this.midLine = false;
    }
    if (this.unfinished.length > (flush ? 0 : LONGEST_LINE)) {
      lines.push(this.unfinished);
      this.unfinished = '';
    }
    const ready = [...this.held, ...lines.map(asDisplayed)];
    // A traceback that is still being written waits for its end, or for a read that brings nothing.
    this.held = flush || bytes.length === 0 ? [] : ready.splice(openTracebackAt(ready));
    return ready;
  }
}

function openTracebackAt(lines: readonly string[]): number {
  const last = lines.findLastIndex((line) => !line.startsWith(' '));
  return lines[last]?.startsWith('Traceback (') && lines.length - last < LONGEST_TRACEBACK ? last : lines.length;
}

/** A progress bar redraws its line; only the last drawing counts. No control code reaches a terminal. */
function asDisplayed(line: string): string {
  if (!/[^\t -~]/.test(line)) return line;
  const last = line.split('\r').findLast((drawing) => drawing !== '') ?? '';
  return stripVTControlCharacters(last).replace(/[^\P{Cc}\t]/gu, '\uFFFD');
}

/** Interleaves logs by Dask's timestamps. A line without one stays with the line before it, so tracebacks stay whole. */
export function mergeByTime(logs: readonly { source: string; lines: readonly string[] }[]): LogLine[] {
  const stamped: { time: number; line: LogLine }[] = [];
  for (const { source, lines } of logs) {
    let time = 0;
    for (const text of lines) stamped.push({ time: (time = Math.max(time, timeOf(text))), line: { source, text } });
  }
  return stamped.sort((a, b) => a.time - b.time).map(({ line }) => line);
}

/** The timestamp's digits as one number, without the century so that it stays exact. Zero if there is none. */
function timeOf(text: string): number {
  if (!TIMESTAMP.test(text)) return 0;
  return TIMESTAMP_DIGITS.reduce((time, at) => time * 10 + text.charCodeAt(at) - ZERO, 0);
}
