import {
  count,
  describeAbsence,
  describeActivity,
  describeRank,
  describeRestarts,
  formatDuration,
} from '../src/model/format';
import type { ShowMessage } from '../src/model/messages';
import { type Group, type Member, conditionOf, isConnected } from './arrange';
import { type Component, element, keyedList, setText } from './dom';
import { readings } from './readings';

/** Heartbeats come every few seconds, more slowly in a large cluster. */
const SILENT_SECONDS = 30;

/** What the cards and the heat map both need beside the groups. */
export interface Stage {
  history: ShowMessage['history'];
  selected: string | null;
  readonly select: (worker: string) => void;
}

export function describeMember(member: Member): string {
  if (!isConnected(member)) return describeAbsence(member);
  return member.collective?.state === 'gathering' ? 'waiting for every rank' : describeActivity(member);
}

export function warningsOf(member: Member): string {
  if (!isConnected(member)) return '';
  return [describeRestarts(member), member.age > SILENT_SECONDS && `silent for ${formatDuration(member.age)}`]
    .filter(Boolean)
    .join('; ');
}

function workerRow(stage: Stage): Component<Member> {
  const [name, activity, warnings] = [
    element('span', 'worker-name'),
    element('span', 'worker-activity'),
    element('span', 'warning optional'),
  ];
  const [rank, bars] = [element('span', 'tag optional'), readings()];
  const row = element(
    'button',
    'worker',
    element('span', 'worker-head', element('span', 'dot'), name, rank, activity),
    warnings,
    bars.root,
  );
  row.addEventListener('click', () => stage.select(name.textContent));
  return {
    root: element('li', '', row),
    update(member) {
      setText(name, member.name);
      const part = isConnected(member) ? member.collective : null;
      setText(rank, part ? `rank ${part.rank}` : '');
      rank.title = part ? describeRank(part) : '';
      setText(activity, describeMember(member));
      setText(warnings, warningsOf(member));
      row.dataset.state = conditionOf(member);
      row.setAttribute('aria-pressed', String(member.name === stage.selected));
      bars.root.hidden = !isConnected(member);
      if (isConnected(member)) bars.update({ worker: member, traces: stage.history[member.name] });
    },
  };
}

function card(stage: Stage): Component<Group> {
  const [title, tag, summary, fill] = [
    element('h2', ''),
    element('span', 'tag optional'),
    element('span', 'card-summary'),
    element('span', 'fill'),
  ];
  const workers = keyedList(
    element('ul', 'workers'),
    ({ name }: Member) => name,
    () => workerRow(stage),
  );
  const root = element(
    'section',
    'card',
    element('header', '', title, tag, summary),
    element('span', 'track card-bar', fill),
    workers.root,
  );
  return {
    root,
    update(group) {
      setText(title, group.title);
      setText(tag, group.tag);
      setText(
        summary,
        group.waiting ?? (group.threads === 0 ? '' : `${group.executing} of ${count(group.threads, 'thread')} busy`),
      );
      fill.style.width = `${group.load * 100}%`;
      root.className = `card ${group.waiting === null ? 'placed' : 'waiting'}${group.load > 0 ? ' busy' : ''}${group.load >= 0.5 ? ' full' : ''}`;
      root.setAttribute('aria-label', group.title);
      workers.update(group.members);
    },
  };
}

export function cards(stage: Stage): Component<readonly Group[]> {
  return keyedList(
    element('div', 'cards'),
    ({ key }: Group) => key,
    () => card(stage),
  );
}
