import { groupBy } from '../../model/collections';
import { CHECK_SOURCE, SCHEDULER_SOURCE } from '../../model/logs';
import { type LogFiles, jobLogName } from '../common/logFollower';
import type { Jobs } from './jobs';
import { jobsOf, workerNames } from './record';
import type { RunFolder } from './runFolder';

export function logFilesOf(folder: RunFolder, jobs: Jobs): LogFiles {
  return {
    others: [CHECK_SOURCE],
    follow: (request) => folder.site.call('follow', { ...request, folder: folder.file('logs') }),
    async jobs() {
      const record = await folder.record();
      const byScript = groupBy(jobsOf(record), (job) => jobLogName(job.submission.within ?? job.number, job.index));
      return [...byScript].map(([file, sharing]) => ({
        id: jobs.idOf(record, sharing[0]),
        file,
        processes: sharing.flatMap((job) => (job.pool ? workerNames(job) : [SCHEDULER_SOURCE])),
      }));
    },
  };
}
