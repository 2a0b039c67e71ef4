import assert from 'node:assert/strict';
import fc from 'fast-check';
import { parseProfile } from '../../src/profile/parse';

const LINE_ENDS = ['\n', '\r', '\r\n', '\v', '\f', '\u0085', '\u2028', '\u2029'];
const DIRECTIVES = ['#SBATCH --account=x', '#PBS -q x', '#$ -q x', '#BSUB -q x', ' \t#$ -t 1', '\f#BSUB -x', 'queue 9'];
const COMMANDS = ['$(echo ran)', '`echo ran`', '; echo ran', "'; echo ran; '", '"; echo ran; "', '\nMUSTER_RUNTIME\n'];

/** Each means something to Bash, a batch system, YAML, JavaScript, Python or a command line. */
export const AWKWARD = [
  ...' \t\'"\\$*?~#!;&|<>(){}[]=%,:-aZ0_.é😀\x01\x1b\x7f\u00A0\uFEFF\0',
  ...['\uD800', '\uDC80', '', '--', '-m', '-h', '-e x', '--pool=x', '\\\n', '\\\\', '$&', '%s', '{a,b}', '$(ProcId)'],
  ...['$$', '$SET', '${SET}', '${SET:-x}', '$UNSET', '$1', '__proto__', 'constructor', '\u2028```\u2028'],
  ...COMMANDS,
  ...LINE_ENDS.map((end) => `${end}-x`),
  ...LINE_ENDS.map((end) => DIRECTIVES.map((directive) => end + directive).join('')),
];

const piece = fc.oneof(
  { weight: 6, arbitrary: fc.constantFrom(...AWKWARD) },
  fc.string({ unit: 'binary', maxLength: 2 }),
);

export function awkwardTexts(seed, count) {
  return fc.sample(fc.noBias(fc.string({ unit: piece, minLength: 1, maxLength: 4 })), { seed, numRuns: count });
}

/** Undefined if the profile is refused, which must then be for a reason with a fix. */
export function specUnlessRefused(cluster, name = 'c') {
  const { problems, clusters } = parseProfile(JSON.stringify({ clusters: { [name]: cluster } }));
  const faults = [...problems, ...clusters.flatMap((one) => one.problems)];
  assert.ok(faults.every(({ message, fix }) => message && fix));
  assert.ok(faults.length > 0 || clusters[0]?.name === name, `${JSON.stringify(name)} is left out in silence`);
  return clusters[0]?.spec ?? undefined;
}

export const BACKENDS = {
  ...Object.fromEntries(['slurm', 'pbs', 'sge', 'lsf', 'htcondor', 'local'].map((backend) => [backend, { backend }])),
  ssh: { backend: 'ssh', host: 'a' },
  databricks: { backend: 'databricks', databricks: { runtime: 'r', 'node-type': 'n' } },
};
