import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { MOST_CHARACTERS } from './boundedYaml';

/** A YAML file, or as much as shows in any encoding that it is too long. It may be a pipe that never ends. */
export function readStart(path: string): Promise<Buffer> {
  return buffer(createReadStream(path, { end: 4 * MOST_CHARACTERS }));
}
