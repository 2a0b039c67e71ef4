/** Thousands of workers on one canvas. */
import { describeGpu, describeRank } from '../src/model/format';
import { type Group, type Member, isConnected } from './arrange';
import { type Stage, describeMember, warningsOf } from './cards';
import { type Component, element, setText } from './dom';
import { type Cell, layOut, neighbour } from './heatLayout';
import { heatPainter } from './heatPainter';

export function heatMap(stage: Stage): Component<readonly Group[]> {
  const [canvas, caption] = [element('canvas', ''), element('p', 'caption')];
  const legend = element(
    'p',
    'muted',
    document.createTextNode(
      'A cell is a worker, and fills with its load. Hollow: not connected yet. Crossed: lost. Filter to get cards.',
    ),
  );
  const root = element('div', 'heat-map', caption, canvas, legend);
  const paint = heatPainter(canvas);
  canvas.tabIndex = 0;
  canvas.setAttribute('role', 'application');
  canvas.setAttribute('aria-label', 'Heat map of the workers. Arrow keys move, and Enter selects.');
  let groups: readonly Group[] = [];
  let layout = layOut([], 0);
  let width = 0;
  let pointed: string | undefined;
  const cellOf = (name: string | null | undefined): Cell | undefined =>
    name ? layout.cells.find(({ member }) => member.name === name) : undefined;

  const draw = (): void => {
    layout = layOut(groups, width);
    const cell = cellOf(pointed);
    paint(layout, width, [cell, cellOf(stage.selected)]);
    setText(caption, cell ? describe(cell.member) : 'Point at a worker, or use the arrow keys.');
  };
  const point = (cell: Cell | undefined, isSpoken: boolean): void => {
    if (!cell || cell.member.name === pointed) return;
    pointed = cell.member.name;
    caption.setAttribute('aria-live', isSpoken ? 'polite' : 'off');
    draw();
  };
  const under = ({ offsetX, offsetY }: MouseEvent): Cell | undefined =>
    layout.cells.find(
      ({ x, y }) => offsetX >= x && offsetX < x + layout.pitch && offsetY >= y && offsetY <= y + layout.pitch,
    );

  canvas.addEventListener('mousemove', (event) => point(under(event), false));
  canvas.addEventListener('click', (event) => {
    const cell = under(event);
    if (cell) stage.select(cell.member.name);
  });
  canvas.addEventListener('keydown', (event) => {
    const from = cellOf(pointed);
    if (from && (event.key === 'Enter' || event.key === ' ')) stage.select(from.member.name);
    else if (event.key.startsWith('Arrow'))
      point(from ? neighbour(layout.cells, from, event.key) : layout.cells[0], true);
    else return;
    event.preventDefault();
  });
  new ResizeObserver(() => {
    if (root.clientWidth === width) return;
    width = root.clientWidth;
    draw();
  }).observe(root);

  return {
    root,
    update(latest) {
      groups = latest;
      draw();
    },
  };
}

function describe(member: Member): string {
  const gpus = isConnected(member) ? member.gpus.map(describeGpu) : [];
  return [
    member.name,
    member.host,
    isConnected(member) && member.collective && describeRank(member.collective),
    describeMember(member),
    ...gpus,
    warningsOf(member),
  ]
    .filter(Boolean)
    .join(' · ');
}
