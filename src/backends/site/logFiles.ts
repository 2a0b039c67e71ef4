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
      return jobsOf(record).map((job) => ({
        id: jobs.idOf(record, job),
        file: jobLogName(job.number, job.index),
        processes: job.pool ? workerNames(job) : [SCHEDULER_SOURCE],
      }));
    },
  };
}
