import type { LogLine } from '../model/logs';

const MOST_LINES = 12;
const LONGEST_LINE = 400;
const ROUTINE =
  / - (INFO|DEBUG) - (?!.*Reason: |.*was killed|Timed out)|TLS handshake failed.*EOF|^srun: error: .*Exited with exit code|^\s*[\^~]*\s*$|File "<frozen /;

/** The last lines of a dead process's logs that say anything: Dask's start-up chatter is left out. */
export function lastWords(lines: readonly LogLine[]): string[] {
  const telling = lines.map(({ text }) => text.slice(0, LONGEST_LINE)).filter((text) => !ROUTINE.test(text));
  const last = [...new Set(telling.reverse())].slice(0, MOST_LINES).reverse();
  // A traceback's first exception is the cause, and may be far above the end.
  const cause = headline(telling.reverse());
  return cause === undefined || last.includes(cause) ? last : [cause, '...', ...last.slice(2)];
}

/** The one line most likely to name the cause. */
export function headline(lines: readonly string[]): string | undefined {
  return (
    lines.find((line) => line.startsWith('muster: ') && !line.includes('has ended')) ??
    lines.find((line) => /^(\w+\.)*\w*(Error|Exception): /.test(line))
  );
}
