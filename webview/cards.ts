import { type Finding } from '../src/model/finding';
import { count, describeAbsence, describeActivity, formatBytes } from '../src/model/format';
import type { AbsentWorker, Worker } from '../src/model/snapshot';
import { type Component, element, keyedList, setText } from './dom';
import type { NodeLoad, Unplaced } from './placement';

/** A bar with its reading in words. Null is unknown, and draws no bar. */
function gauge(label: string): Component<{ fraction: number | null; reading: string }> {
  const [name, fill, value] = [
    element('span', 'gauge-label'),
    element('span', 'gauge-fill'),
    element('span', 'gauge-value'),
  ];
  setText(name, label);
  return {
    root: element('span', 'gauge', name, value, element('span', 'gauge-track', fill)),
    update({ fraction, reading }) {
      fill.style.width = `${Math.min(1, fraction ?? 0) * 100}%`;
      setText(value, reading);
    },
  };
}

function workerRow(onSelect: (name: string) => void): Component<Worker | AbsentWorker> {
  const [name, device, activity] = [
    element('span', 'worker-name'),
    element('span', 'tag'),
    element('span', 'worker-activity'),
  ];
  const [cpu, memory] = [gauge('CPU'), gauge('Memory')];
  const gauges = element('span', 'gauges', cpu.root, memory.root);
  const row = element(
    'button',
    'worker',
    element('span', 'worker-head', element('span', 'dot'), name, device, activity),
    gauges,
  );
  row.addEventListener('click', () => onSelect(name.textContent));
  return {
    root: element('li', '', row),
    update(worker) {
      const isAbsent = 'state' in worker;
      const gpus = isAbsent ? [] : worker.gpus.map(({ index }) => `GPU ${index ?? ''}`.trim());
      setText(name, worker.name);
      setText(device, gpus.join(', '));
      setText(activity, isAbsent ? describeAbsence(worker) : describeActivity(worker));
      row.title = `Show the log of ${worker.name}${worker.job === null ? '' : ` (job ${worker.job})`}`;
      row.dataset.state = isAbsent
        ? worker.state === 'ended' && worker.reason
          ? 'lost'
          : 'absent'
        : worker.reachable === false
          ? 'lost'
          : worker.executing > 0
            ? 'busy'
            : 'idle';
      gauges.hidden = isAbsent;
      if (isAbsent) return;
      const limit = worker.memoryLimit;
      cpu.update({
        fraction: worker.cpu && worker.cpu / 100 / worker.threads,
        reading: worker.cpu === null ? 'unknown' : `${Math.round(worker.cpu)}%`,
      });
      memory.update({
        fraction: worker.memory && limit && worker.memory / limit,
        reading:
          worker.memory === null
            ? 'unknown'
            : `${formatBytes(worker.memory)}${limit ? ` / ${formatBytes(limit)}` : ''}`,
      });
    },
  };
}

export function nodeCard(onSelect: (worker: string) => void): Component<NodeLoad> {
  const [title, role, load] = [element('h2', 'node-name'), element('span', 'tag'), element('span', 'node-load')];
  const fill = element('span', 'gauge-fill');
  const workers = keyedList(
    element('ul', 'workers'),
    ({ name }: Worker | AbsentWorker) => name,
    () => workerRow(onSelect),
  );
  const root = element(
    'section',
    'card node',
    element('header', '', title, role, load),
    element('span', 'gauge-track node-bar', fill),
    workers.root,
  );
  return {
    root,
    update({ host, hasScheduler, threads, executing, workers: members }) {
      setText(title, host);
      setText(role, hasScheduler ? 'scheduler' : '');
      setText(load, threads === 0 ? '' : `${executing} of ${count(threads, 'thread')} busy`);
      fill.style.width = `${Math.min(1, executing / (threads || 1)) * 100}%`;
      root.classList.toggle('busy', executing > 0);
      root.setAttribute('aria-label', `Node ${host}`);
      workers.update(members);
    },
  };
}

export function unplacedCard(): Component<Unplaced> {
  const [title, detail] = [element('h2', ''), element('p', 'muted')];
  return {
    root: element('section', 'card unplaced', title, detail),
    update(jobs) {
      setText(title, jobs.title);
      setText(detail, jobs.detail);
    },
  };
}

export function findingCard(): Component<Finding> {
  const [message, fix, evidence] = [element('p', 'finding-message'), element('p', ''), element('pre', '')];
  const root = element('section', 'finding', message, fix, evidence);
  return {
    root,
    update(finding) {
      root.dataset.severity = finding.severity;
      setText(message, finding.message);
      setText(fix, finding.fix);
      setText(evidence, finding.evidence.join('\n'));
    },
  };
}
