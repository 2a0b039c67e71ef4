/** The page of a benchmark: the node-by-node matrix, its findings, and earlier runs. */
import {
  type BenchReport,
  NOTHING_TO_COMPARE,
  describeSetting,
  formatBandwidth,
  formatLatency,
  historyOf,
  matrixOf,
} from '../src/model/benchmark';
import { type FromNetworkView, type NetworkMessage, isNetworkMessage } from '../src/model/messages';
import { button } from './controls';
import { definitions, element, setProse, setText } from './dom';
import { findingCards } from './findings';

type Link = BenchReport['links'][number];

const editor = acquireVsCodeApi();
const send = (message: FromNetworkView): void => editor.postMessage(message);
const [title, status, note] = [element('h1', ''), element('span', 'state optional'), element('p', 'muted note')];
const again = button('Measure Again', 'secondary', () => send({ type: 'measure' }));
const onGpus = button('Send GPU Buffers', 'secondary', () => send({ type: 'measureGpus' }));
const [figures, findings, results] = [definitions('figures optional'), findingCards(), element('div', 'results')];
const header = element('header', 'top', title, status, element('div', 'actions', again, onGpus));
const page = element('main', '', header, note, figures.root, findings.root, results);
status.setAttribute('role', 'status');
let shownAt: number | undefined;

function render({ name, hasGpus, progress, report, trouble }: NetworkMessage): void {
  if (!page.isConnected) document.body.append(page);
  setText(title, `${name}: network`);
  setText(
    status,
    progress ? `measuring${progress.total > 0 ? `: ${progress.done} of ${progress.total} links` : ''}` : '',
  );
  setText(note, report ? `${describeSetting(report)}, at ${new Date(report.at * 1000).toLocaleTimeString()}` : '');
  again.hidden = progress !== null;
  onGpus.hidden = progress !== null || !hasGpus;
  findings.update([...trouble, ...(report?.findings ?? [])]);
  if (!report || report.at === shownAt) return;
  shownAt = report.at;
  figures.update([
    ['median bandwidth', formatBandwidth(report.bandwidth)],
    ['median round trip', formatLatency(report.latency)],
  ]);
  results.replaceChildren(matrix(report), history(report));
}

function cell(tag: 'th' | 'td' | 'span' | 'caption', text: string, className = ''): HTMLElement {
  return element(tag, className, document.createTextNode(text));
}

function table(
  className: string,
  caption: string,
  columns: readonly string[],
  rows: readonly HTMLElement[][],
): HTMLElement {
  const head = element('thead', '', element('tr', '', ...columns.map((text) => cell('th', text))));
  const body = element('tbody', '', ...rows.map((cells) => element('tr', '', ...cells)));
  return element('table', className, cell('caption', caption), head, body);
}

function matrix(report: BenchReport): HTMLElement {
  // Within a node, the figures would dwarf those between nodes.
  const scaled = report.links.filter(({ from, to }) => from !== to || report.nodeCount === 1);
  const best = Math.max(...scaled.map(({ bandwidth }) => bandwidth ?? 0));
  const rows = matrixOf(report).map((links, at) => [
    cell('th', `from ${report.nodes[at]}`),
    ...links.map((link) => (link ? linkCell(link, best) : element('td', ''))),
  ]);
  const columns = ['', ...report.nodes.map((node) => `to ${node}`)];
  return table('matrix', 'Bandwidth and round trip, from worker to worker', columns, rows);
}

function linkCell({ bandwidth, latency, error, isSlow }: Link, best: number): HTMLElement {
  const fill = element('span', 'fill');
  fill.style.width = `${Math.min(1, (bandwidth ?? 0) / best) * 100}%`;
  const root = element(
    'td',
    error !== null ? 'link failed' : isSlow ? 'link slow' : 'link',
    cell('span', `${formatBandwidth(bandwidth)}${isSlow ? ', slow' : ''}`),
    cell('span', error === null ? formatLatency(latency) : '', 'muted'),
    element('span', 'track', fill),
  );
  root.title = error ?? '';
  return root;
}

function history(report: BenchReport): HTMLElement {
  const [header, ...runs] = historyOf(report);
  const rows = runs.map((run) => run.map((text) => cell('td', text)));
  if (rows.length > 0) return table('history', 'Compared with earlier runs', header, rows);
  const hint = element('p', 'muted');
  setProse(hint, NOTHING_TO_COMPARE);
  return hint;
}

window.addEventListener('message', ({ data }: MessageEvent<unknown>) => isNetworkMessage(data) && render(data));
send({ type: 'loaded' });
