import type { Finding } from '../src/model/finding';
import type { FromWebview } from '../src/model/messages';
import { button } from './controls';
import { type Component, element, keyedList, setProse, setText } from './dom';

type Numbered = Finding & { readonly index: number };
type Send = (message: FromWebview) => void;

/** Without `send`, the cards have no buttons. */
export function findingCards(send?: Send): Component<readonly Finding[]> {
  const list = keyedList(
    element('div', ''),
    ({ id, index }: Numbered) => `${id} ${index}`,
    () => findingCard(send),
  );
  return {
    root: list.root,
    update: (findings) => list.update(findings.map((finding, index) => ({ ...finding, index }))),
  };
}

function findingCard(send: Send | undefined): Component<Numbered> {
  let index = 0;
  const [message, fix, evidence] = [element('p', 'finding-message'), element('p', ''), element('pre', 'optional')];
  const toLog = button('Show Log Line', 'secondary', () => send?.({ type: 'findingLog', index }));
  const toKey = button('Open Profile', 'secondary', () => send?.({ type: 'findingKey', index }));
  const actions = element('div', 'finding-actions', toLog, toKey);
  const root = element('section', 'finding', message, fix, evidence, actions);
  return {
    root,
    update(finding) {
      ({ index } = finding);
      root.dataset.severity = finding.severity;
      setText(message, finding.message);
      setProse(fix, finding.fix);
      setText(evidence, finding.evidence.join('\n'));
      toLog.hidden = !finding.log;
      toKey.hidden = !finding.profile;
      actions.hidden = !send || (!finding.log && !finding.profile);
    },
  };
}
