/** Tells what has become of jobs that ended, where their pool replaces them. */
import { groupBy } from '../model/collections';
import { type Finding, errorFinding, infoFinding, warningFinding } from '../model/finding';
import { abridge, count, describeJob, formatDuration } from '../model/format';
import type { Observation, ObservedJob } from '../model/observation';
import { jobRemedy } from '../model/remedy';
import { MOST_STRIKES, prospectOf } from '../model/replacement';
import { isLive } from '../model/snapshot';

export const ONLY_WHILE_ATTACHED = 'Muster does that only while VS Code or `muster watch` is attached.';

const NEWS_SECONDS = 3600;
const MOST_LISTED = 6;

export function judgeUpkeep(observation: Observation): Finding[] {
  const { jobs, upkeep, ending } = observation;
  if (!upkeep || ending) return [];
  const ended = jobs.filter(({ pool, state }) => pool !== null && !isLive(state));
  const waiting = ended.filter(({ wanted }) => wanted).map((job) => ({ job, prospect: prospectOf(job, observation) }));
  const fates = [...groupBy(waiting, ({ prospect }) => prospect.kind).values()].flatMap((group) => {
    const [{ job, prospect }] = group;
    const subject = `${group.length === 1 ? 'Job' : 'Jobs'} ${abridge(group.map((each) => each.job.id))}`;
    const byHand = 'Scaling the pool replaces it all the same.';
    switch (prospect.kind) {
      case 'due': {
        const when = prospect.at > upkeep.now + 1 ? ` in ${formatDuration(prospect.at - upkeep.now)}` : '';
        return [infoFinding('replacement-due', `${subject} will be replaced${when}.`, ONLY_WHILE_ATTACHED)];
      }
      case 'strikes': {
        const message = `${subject} will not be replaced: ${MOST_STRIKES} replacements in a row have failed early.`;
        return [errorFinding('replacement-stopped', message, `Mend the cause. ${byHand}`)];
      }
      case 'limit': {
        const message = `${subject} will not be replaced: \`max-replacements\` is used up.`;
        const finding = warningFinding('replacement-stopped', message, byHand);
        return [{ ...finding, profile: jobRemedy(job.pool, 'max-replacements') }];
      }
      case 'none':
        return [];
    }
  });
  return [...fates, ...replacedLately(ended, upkeep.now)];
}

/** A replaced job leaves the views, and its failure must not leave with it. */
function replacedLately(ended: readonly ObservedJob[], now: number): Finding[] {
  const replaced = ended.filter(
    ({ history }) => history?.successor && !history.departure && now - (history.endedAt ?? now) < NEWS_SECONDS,
  );
  if (replaced.length === 0) return [];
  return [
    infoFinding(
      'jobs-replaced',
      `${count(replaced.length, 'job')} ended in the last hour, and ${replaced.length === 1 ? 'was' : 'were'} replaced.`,
      'Dask recomputes what their workers held. Their logs are kept.',
      replaced.slice(-MOST_LISTED).map((job) => `${job.id} ${describeJob(job)}`),
    ),
  ];
}
