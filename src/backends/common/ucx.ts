/** The variables that give every process of a UCX cluster the same transports, whichever binding its Dask uses. */
import { type JobSpec, type PoolSpec, type UcxSpec, isCudaWorker } from '../../model/spec';

/** Dask before 2025.9 reads the first of each pair, and distributed-ucxx the second. */
const TRANSPORT_PREFIXES = ['DASK_DISTRIBUTED__COMM__UCX__', 'DASK_DISTRIBUTED_UCXX__'];
const RMM_PREFIXES = ['DASK_DISTRIBUTED__RMM__', 'DASK_DISTRIBUTED_UCXX__RMM__'];

/** With no transport named, UCX chooses. A job without a GPU gets nothing of CUDA's, or Dask would look for a device. */
export function ucxVariables(
  { infiniband, nvlink, rdmacm, rmmPoolSize }: UcxSpec,
  job: JobSpec | PoolSpec,
): Record<string, string> {
  const hasGpu = job.gpus > 0;
  const isChosen = infiniband !== null || nvlink !== null;
  const flags = {
    TCP: isChosen,
    INFINIBAND: infiniband,
    RDMACM: rdmacm,
    NVLINK: hasGpu && nvlink,
    CUDA_COPY: hasGpu && isChosen,
    CREATE_CUDA_CONTEXT: hasGpu,
  };
  const transports = [flags.INFINIBAND && 'rc', 'tcp', flags.CUDA_COPY && 'cuda_copy', flags.NVLINK && 'cuda_ipc'];
  const hasPool = hasGpu && rmmPoolSize !== null && !('command' in job && isCudaWorker(job));
  return {
    // dask-cuda overwrites Dask's settings with its own flags. UCX's variables beat both.
    ...(isChosen && { UCX_TLS: transports.filter(Boolean).join() }),
    ...((isChosen || rdmacm !== null) && { UCX_SOCKADDR_TLS_PRIORITY: rdmacm ? 'rdmacm' : 'tcp' }),
    ...Object.fromEntries([
      ...TRANSPORT_PREFIXES.flatMap((prefix) =>
        Object.entries(flags).flatMap(([name, isOn]) => (isOn ? [[prefix + name, 'True'] as const] : [])),
      ),
      ...(hasPool ? RMM_PREFIXES.map((prefix) => [`${prefix}POOL_SIZE`, `${rmmPoolSize}B`] as const) : []),
    ]),
  };
}
