import type { Outcome } from '../../connection/relayProtocol';
import { type Finding, errorFinding, linesOf } from '../../model/finding';
import { jobRemedy } from '../../model/remedy';
import type { Dialect } from '../batch/dialect';

/** Explains a submission, real or tried, that the batch system did not take. */
export function explainRefusal(
  dialect: Dialect,
  siteName: string,
  pool: string | null,
  { status, stdout, stderr }: Outcome,
): Finding {
  const said = linesOf(`${stderr}\n${stdout}`);
  if (status === 127) {
    return errorFinding(
      'submit-command-missing',
      `${dialect.submitProgram} is not on PATH on ${siteName}.`,
      'Set `host` to a login node, or load the batch system in your login profile.',
      said,
    );
  }
  const key = dialect.blame(said.join('\n'));
  const what = pool === null ? "the scheduler's job" : `the jobs of pool ${pool}`;
  return {
    ...errorFinding(
      'submit-rejected',
      `The batch system refused ${what}: ${said[0] ?? `exit status ${status}`}`,
      `Correct ${key === undefined ? 'the queue, account or resource request that it names' : `\`${key}\``}.`,
      said.slice(1),
    ),
    ...(key !== undefined && { profile: jobRemedy(pool, key) }),
  };
}
