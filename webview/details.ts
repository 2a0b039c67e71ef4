/** The selected worker: where it runs, what has happened to it, and the end of its log. */
import { describeJob, describeRank } from '../src/model/format';
import type { GpuTrace } from '../src/model/gpuHistory';
import { type LogLevel, levelOf } from '../src/model/logs';
import type { Gpu, Job, WorkerEvent } from '../src/model/snapshot';
import { type Member, isConnected } from './arrange';
import { describeMember } from './cards';
import { button } from './controls';
import { type Component, definitions, element, setText } from './dom';
import { readings } from './readings';

const MOST_LINES = 500;

export interface Details extends Component<{
  member: Member;
  job: Job | undefined;
  traces: readonly GpuTrace[] | undefined;
}> {
  appendLog(lines: readonly string[]): void;
  clearLog(): void;
}

export function details(onOpenLog: () => void, onClose: () => void): Details {
  const [title, log] = [element('h2', ''), element('div', 'log')];
  const [facts, bars] = [definitions('facts'), readings()];
  const actions = element(
    'div',
    'actions',
    button('Full Log', 'secondary', onOpenLog),
    button('Close', 'secondary', onClose),
  );
  const root = element('aside', 'details', element('header', 'top', title, actions), facts.root, bars.root, log);
  root.setAttribute('aria-label', 'Selected worker');
  log.tabIndex = 0;
  log.setAttribute('aria-label', 'The end of its log');
  let level: LogLevel = 'plain';

  return {
    root,
    update({ member, job, traces }) {
      setText(title, member.name);
      facts.update(factsOf(member, job));
      bars.root.hidden = !isConnected(member);
      if (isConnected(member)) bars.update({ worker: member, traces });
    },
    appendLog(lines) {
      const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
      log.append(...lines.map((text) => element('div', (level = levelOf(text, level)), document.createTextNode(text))));
      while (log.childElementCount > MOST_LINES) log.firstElementChild?.remove();
      if (isAtEnd) log.scrollTop = log.scrollHeight;
    },
    clearLog: () => log.replaceChildren(),
  };
}

function factsOf(member: Member, job: Job | undefined): [string, string][] {
  const worker = isConnected(member) ? member : undefined;
  const facts = {
    State: describeMember(member),
    Node: member.host,
    Collective: worker?.collective && describeRank(worker.collective),
    Job: job && `${job.id}, ${describeJob({ ...job, nodes: [] })}`,
    Address: worker && `${worker.address}${worker.interface ? ` on ${worker.interface}` : ''}, pid ${worker.pid}`,
    GPU: worker?.gpus.map(describeDevice).join('\n'),
    Events: member.events.map(describeEvent).join('\n'),
  };
  return Object.entries(facts).flatMap(([label, value]) => (value ? [[label, value] as [string, string]] : []));
}

function describeDevice({ name, temperature, power, uuid }: Gpu): string {
  const parts = [
    name ?? 'model unknown',
    temperature === null ? 'temperature unknown' : `${temperature} °C`,
    power === null ? 'power unknown' : `${Math.round(power)} W`,
  ];
  return `${parts.join(', ')}${uuid === null ? '' : `\n${uuid}`}`;
}

function describeEvent({ at, kind, reason, address }: WorkerEvent): string {
  const where = address && (kind === 'joined' || kind === 'restarted') ? ` as ${address}` : '';
  return `${new Date(at * 1000).toLocaleTimeString()} ${kind}${where}${reason === null ? '' : `: ${reason}`}`;
}
