import type { BatchSystem } from '../../model/batchSystems';
import type { Dialect } from './dialect';
import { htcondor } from './htcondor';
import { lsf } from './lsf';
import { pbs } from './pbs';
import { sge } from './sge';
import { slurm } from './slurm';

export const DIALECTS: Readonly<Record<BatchSystem, Dialect>> = { slurm, pbs, sge, lsf, htcondor };
