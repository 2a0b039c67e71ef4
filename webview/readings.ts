/** A worker's bars and traces, as they appear on its card and in its details. */
import { describeMemory, describePercent } from '../src/model/format';
import { type GpuTrace, HISTORY_POINTS, HISTORY_STEP_SECONDS } from '../src/model/gpuHistory';
import type { Gpu, Worker } from '../src/model/snapshot';
import { type Component, element, keyedList, setText } from './dom';

const SVG = 'http://www.w3.org/2000/svg';

/** A bar with its reading in words. Null is unknown, and draws no bar. */
function gauge(label: string): Component<{ fraction: number | null; reading: string }> {
  const [name, fill, value] = [element('span', ''), element('span', 'fill'), element('span', 'reading')];
  setText(name, label);
  return {
    root: element('span', 'gauge', name, value, element('span', 'track', fill)),
    update({ fraction, reading }) {
      fill.style.width = `${Math.min(1, fraction ?? 0) * 100}%`;
      setText(value, reading);
    },
  };
}

/** Like a gauge, with the recent past in place of the bar. The newest point is on the right. */
function trace(): Component<{ label: string; reading: string; points: readonly (number | null)[] }> {
  const [name, value] = [element('span', ''), element('span', 'reading')];
  const [chart, area] = [document.createElementNS(SVG, 'svg'), document.createElementNS(SVG, 'path')];
  chart.setAttribute('viewBox', `0 0 ${HISTORY_POINTS} 1`);
  chart.setAttribute('preserveAspectRatio', 'none');
  chart.setAttribute('aria-hidden', 'true');
  chart.append(area);
  const root = element('span', 'gauge trace', name, value, chart);
  root.title = `The last ${(HISTORY_POINTS * HISTORY_STEP_SECONDS) / 60} minutes`;
  return {
    root,
    update({ label, reading, points }) {
      setText(name, label);
      setText(value, reading);
      const start = HISTORY_POINTS - points.length;
      area.setAttribute(
        'd',
        points
          .map((point, at) => (point === null ? '' : `M${start + at} 1v-${Math.max(0.04, point).toFixed(3)}h1V1z`))
          .join(''),
      );
    },
  };
}

interface TracedGpu {
  readonly position: number;
  readonly gpu: Gpu;
  readonly past: GpuTrace | undefined;
}

function gpuReadings(): Component<TracedGpu> {
  const [load, memory] = [trace(), trace()];
  return {
    root: element('span', 'gauges gpu', load.root, memory.root),
    update({ gpu, past }) {
      load.update({
        label: `GPU ${gpu.index ?? ''}`,
        reading: gpu.fault ?? describePercent(gpu.utilization),
        points: past?.utilization ?? [],
      });
      memory.update({
        label: 'VRAM',
        reading: describeMemory(gpu.memoryUsed, gpu.memoryTotal),
        points: past?.memory ?? [],
      });
    },
  };
}

export function readings(): Component<{ worker: Worker; traces: readonly GpuTrace[] | undefined }> {
  const [cpu, memory] = [gauge('CPU'), gauge('Memory')];
  const gpus = keyedList(element('span', 'stack'), ({ position }: TracedGpu) => String(position), gpuReadings);
  return {
    root: element('span', 'stack', gpus.root, element('span', 'gauges', cpu.root, memory.root)),
    update({ worker, traces }) {
      cpu.update({ fraction: worker.cpu && worker.cpu / 100 / worker.threads, reading: describePercent(worker.cpu) });
      memory.update({
        fraction: worker.memory && worker.memoryLimit && worker.memory / worker.memoryLimit,
        reading: describeMemory(worker.memory, worker.memoryLimit),
      });
      gpus.update(worker.gpus.map((gpu, position) => ({ position, gpu, past: traces?.[position] })));
    },
  };
}
