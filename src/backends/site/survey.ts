import { remoteFile } from '../../connection/remoteFiles';
import type { Site } from '../../connection/site';
import { linesOf } from '../../model/finding';
import type { SiteOffer } from '../../model/site';
import { slurm } from '../batch/slurm';

export async function surveySite(site: Site): Promise<SiteOffer> {
  const [survey, queues] = await Promise.all([
    site.call('run', { argv: ['bash', '-c', remoteFile('survey.sh')] }),
    site.call('run', slurm.queues),
  ]);
  const rows = linesOf(survey.stdout).map((line) => line.split('\t'));
  const pythons = new Map(
    rows.flatMap(([kind, python, dask]) =>
      kind === 'python' && python ? [[python, { python, dask: dask || null }] as const] : [],
    ),
  );
  return {
    batchSystem: rows.find(([kind]) => kind === 'batch')?.[1] ?? null,
    queues: slurm.parseQueues(queues.stdout),
    pythons: [...pythons.values()].sort((a, b) => Number(a.dask === null) - Number(b.dask === null)),
  };
}
