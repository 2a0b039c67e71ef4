import { sum } from '../src/model/collections';
import type { Finding } from '../src/model/finding';
import { describeProgress, siteName, workerRatio } from '../src/model/format';
import type { FromWebview, ToWebview } from '../src/model/messages';
import { type Snapshot, hasEnded } from '../src/model/snapshot';
import { findingCard, nodeCard, unplacedCard } from './cards';
import { button } from './controls';
import { type Component, element, keyedList, setText } from './dom';
import { type NodeLoad, type Unplaced, nodesOf, unplacedOf } from './placement';

const editor = acquireVsCodeApi();
const send = (message: FromWebview): void => editor.postMessage(message);

const [title, state, note] = [element('h1', ''), element('span', 'state'), element('p', 'muted note')];
const actions = {
  launch: button('Launch', 'primary', () => send({ type: 'launch' })),
  logs: button('Logs', 'secondary', () => send({ type: 'logs' })),
  scale: button('Scale', 'secondary', () => send({ type: 'scale' })),
  stop: button('Stop', 'secondary', () => send({ type: 'stop' })),
};
const figures = keyedList(element('dl', 'figures'), ([label]: [string, string]) => label, figure);
const findings = keyedList(element('div', 'findings'), ({ message }: Finding) => message, findingCard);
const nodes = keyedList(
  element('div', 'cards'),
  ({ host }: NodeLoad) => host,
  () => nodeCard((worker) => send({ type: 'workerLog', worker })),
);
const unplaced = keyedList(element('div', 'cards'), (jobs: Unplaced) => `${jobs.title} ${jobs.detail}`, unplacedCard);
const page = element(
  'main',
  '',
  element('header', 'top', title, state, element('div', 'actions', ...Object.values(actions))),
  note,
  figures.root,
  findings.root,
  nodes.root,
  unplaced.root,
);
state.setAttribute('role', 'status');

function figure(): Component<[label: string, value: string]> {
  const [term, definition] = [element('dt', ''), element('dd', '')];
  return {
    root: element('div', '', term, definition),
    update([label, value]) {
      setText(term, label);
      setText(definition, value);
    },
  };
}

function figuresOf(snapshot: Snapshot, loads: readonly NodeLoad[]): [string, string][] {
  return [
    ['workers ready', workerRatio(snapshot)],
    ['nodes busy', `${loads.filter((node) => node.executing > 0).length}/${loads.length}`],
    ['tasks running', String(sum(loads.map((node) => node.executing)))],
    [
      'tasks waiting',
      snapshot.waitingTasks === null
        ? '–'
        : String(
            snapshot.waitingTasks +
              sum(snapshot.workers.map(({ assigned, executing }) => Math.max(0, assigned - executing))),
          ),
    ],
    ['tasks done', String(sum(snapshot.workers.map((worker) => worker.completed)))],
  ];
}

function noteOn(snapshot: Snapshot): string {
  const launch = `Launch ${snapshot.launchId} on ${siteName(snapshot.host)}`;
  if (snapshot.state === 'starting') return `${launch}: ${describeProgress(snapshot)}`;
  if (snapshot.state === 'unknown') return `${launch}. This is how it was last seen.`;
  return hasEnded(snapshot.state) ? `${launch} has ended. Its logs are kept.` : launch;
}

function show({ name, snapshot }: ToWebview): void {
  const isLive = snapshot !== null && !hasEnded(snapshot.state);
  const placed = snapshot?.state === 'stopped' ? null : snapshot;
  const loads = placed ? nodesOf(placed) : [];
  setText(title, name);
  setText(state, snapshot?.state ?? 'not launched');
  setText(note, snapshot ? noteOn(snapshot) : '');
  page.dataset.state = snapshot?.state ?? 'stopped';
  actions.launch.hidden = isLive;
  actions.logs.hidden = snapshot === null;
  actions.scale.hidden = actions.stop.hidden = !isLive;
  figures.update(isLive ? figuresOf(snapshot, loads) : []);
  findings.update(snapshot?.findings ?? []);
  nodes.update(loads);
  unplaced.update(placed ? unplacedOf(placed) : []);
  if (!page.isConnected) document.body.append(page);
}

window.addEventListener('message', ({ data }: MessageEvent<Partial<ToWebview> | null>) => {
  if (data?.type === 'show') show(data as ToWebview);
});
send({ type: 'loaded' });
