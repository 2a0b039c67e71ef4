/** A cell fills from the bottom with its load, and other states have their own shapes, so colour is never the only sign. */
import { conditionOf, isConnected, loadOf } from './arrange';
import type { Cell, Layout } from './heatLayout';

const EMPTY_OPACITY = 0.16;

export function heatPainter(
  canvas: HTMLCanvasElement,
): (layout: Layout, width: number, marked: readonly (Cell | undefined)[]) => void {
  const context = canvas.getContext('2d');
  const palette = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true });
  let image: ImageData | undefined;

  const pixelOf = (colour: string, opacity: number): number => {
    if (!palette) return 0;
    palette.clearRect(0, 0, 1, 1);
    Object.assign(palette, { fillStyle: colour, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
    return new Uint32Array(palette.getImageData(0, 0, 1, 1).data.buffer)[0] ?? 0;
  };

  return ({ cells, labels, pitch, height }, width, marked) => {
    if (!context || width === 0) return;
    const scale = window.devicePixelRatio;
    const [wide, high] = [Math.ceil(width * scale), Math.ceil(height * scale)];
    if (image?.width !== wide || image.height !== high) {
      image = new ImageData(wide, high);
      Object.assign(canvas, { width: wide, height: high }).style.height = `${height}px`;
    }
    const style = getComputedStyle(canvas);
    const [empty, full] = [pixelOf(style.color, EMPTY_OPACITY), pixelOf(style.getPropertyValue('--busy'), 1)];

    // Writing pixels is several times faster than ten thousand calls of fillRect.
    const pixels = new Uint32Array(image.data.buffer).fill(0);
    const side = Math.floor((pitch - 1) * scale);
    for (const { member, x, y } of cells) {
      if (!isConnected(member)) continue;
      const firstFull = side - Math.ceil(loadOf(member) * side);
      const corner = Math.round(y * scale) * wide + Math.round(x * scale);
      for (let row = 0; row < side; row += 1) {
        const pixel = row < firstFull ? empty : full;
        for (let at = corner + row * wide, end = at + side; at < end; at += 1) pixels[at] = pixel;
      }
    }
    context.putImageData(image, 0, 0);

    const size = pitch - 1;
    const [hollows, crosses] = [new Path2D(), new Path2D()];
    for (const { member, x, y } of cells) {
      const condition = conditionOf(member);
      if (condition === 'absent') hollows.rect(x + 1.5, y + 1.5, size - 3, size - 3);
      if (condition === 'lost')
        crosses.addPath(new Path2D(`M${x + 1} ${y + 1}l${size - 2} ${size - 2}m0 ${2 - size}l${2 - size} ${size - 2}`));
    }
    context.setTransform(scale, 0, 0, scale, 0, 0);
    Object.assign(context, { lineWidth: 1, strokeStyle: style.getPropertyValue('--muted') }).stroke(hollows);
    Object.assign(context, { lineWidth: 2, strokeStyle: style.getPropertyValue('--error') }).stroke(crosses);
    Object.assign(context, {
      fillStyle: style.color,
      strokeStyle: style.color,
      font: `600 ${style.fontSize} ${style.fontFamily}`,
    });
    for (const { text, y } of labels) context.fillText(text, 0, y);
    for (const cell of marked) if (cell) context.strokeRect(cell.x, cell.y, size, size);
  };
}
