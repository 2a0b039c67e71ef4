import { readFile } from 'node:fs/promises';
import { basename } from 'node:path';
import { encodingOf } from '../../model/encoding';
import { failure, messageOf } from '../../model/finding';
import type { ConfigFile } from '../../model/site';

export async function readConfigFile(path: string): Promise<ConfigFile> {
  const bytes = await readFile(path).catch((error: unknown) => {
    throw failure('import-failed', `${path} cannot be read.`, 'Name a jobqueue.yaml on this machine.', [
      messageOf(error),
    ]);
  });
  return { name: basename(path), text: new TextDecoder(encodingOf(bytes)).decode(bytes) };
}
