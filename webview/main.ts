import { sum } from '../src/model/collections';
import { type FromWebview, MOST_WORKERS_ON_CARDS, type ShowMessage, isToWebview } from '../src/model/messages';
import { type Arrangement, arrange } from './arrange';
import { type Stage, cards } from './cards';
import { dropdown, textField } from './controls';
import { details } from './details';
import { element, setText } from './dom';
import { heatMap } from './heatMap';
import { summary } from './summary';

/** Survives the view being hidden. */
interface ViewState extends Arrangement {
  readonly selected: string | null;
}

const editor = acquireVsCodeApi<ViewState>();
const send = (message: FromWebview): void => editor.postMessage(message);
let state: ViewState = editor.getState() ?? { filter: '', group: 'node', sort: 'name', selected: null };
let latest: { message: ShowMessage; at: number } | undefined;

const stage: Stage = {
  history: {},
  selected: null,
  select: (worker) => select(worker === state.selected ? null : worker),
};
const [top, grid, map] = [summary(send), cards(stage), heatMap(stage)];
const selection = details(
  () => state.selected !== null && send({ type: 'workerLog', worker: state.selected }),
  () => select(null),
);
const nothing = element('p', 'muted optional');
const toolbar = element(
  'div',
  'toolbar',
  textField('Filter workers', state.filter, (filter) => change({ filter })),
  dropdown('Group by', { node: 'Group by node', pool: 'Group by pool', job: 'Group by job' }, state.group, (group) =>
    change({ group }),
  ),
  dropdown(
    'Sort by',
    { name: 'Sort by name', load: 'Busiest first', memory: 'Most memory first' },
    state.sort,
    (sort) => change({ sort }),
  ),
);
const page = element(
  'main',
  '',
  top.root,
  toolbar,
  element('div', 'split', element('div', 'workers-area', nothing, grid.root, map.root), selection.root),
);

function change(part: Partial<ViewState>): void {
  state = editor.setState({ ...state, ...part });
  render();
}

function select(worker: string | null): void {
  selection.clearLog();
  send(worker === null ? { type: 'deselect' } : { type: 'select', worker });
  change({ selected: worker });
}

function renderSummary(): void {
  if (latest)
    top.update({
      ...latest.message,
      age: (latest.message.snapshot?.readingsAge ?? 0) + (Date.now() - latest.at) / 1000,
    });
}

function render(): void {
  if (!latest) return;
  const { snapshot, history } = latest.message;
  const placed = snapshot?.state === 'stopped' ? null : snapshot;
  const groups = placed ? arrange(placed, state) : [];
  const isDense = sum(groups.map((group) => group.members.length)) > MOST_WORKERS_ON_CARDS;
  Object.assign(stage, { history, selected: state.selected });
  if (!page.isConnected) document.body.append(page);
  page.dataset.state = snapshot?.state ?? 'stopped';
  renderSummary();

  toolbar.hidden = !placed;
  setText(nothing, placed && groups.length === 0 && state.filter ? 'No worker matches the filter.' : '');
  grid.update(isDense ? [] : groups);
  map.root.hidden = !isDense;
  if (isDense) map.update(groups);

  const isSelected = ({ name }: { name: string }): boolean => name === state.selected;
  const member = placed?.workers.find(isSelected) ?? placed?.absentWorkers.find(isSelected);
  selection.root.hidden = !member;
  if (member)
    selection.update({ member, job: placed?.jobs.find(({ id }) => id === member.job), traces: history[member.name] });
}

window.addEventListener('message', ({ data }: MessageEvent<unknown>) => {
  if (!isToWebview(data)) return;
  if (data.type === 'log') return void (data.worker === state.selected && selection.appendLog(data.lines));
  const previous = latest?.message.snapshot;
  latest = { message: data, at: Date.now() };
  // The log to follow is another file in another launch, and is not followed at all when the page is new.
  if (state.selected !== null && previous?.launchId !== data.snapshot?.launchId)
    select(previous ? null : state.selected);
  else render();
});
window.addEventListener('keydown', ({ key }) => key === 'Escape' && state.selected !== null && select(null));
// A silent link sends nothing, and the age must still grow.
setInterval(renderSummary, 1000);
send({ type: 'loaded' });
