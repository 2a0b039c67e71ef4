import { createInterface } from 'node:readline/promises';
import { Writable } from 'node:stream';
import type { Prompter } from '../connection/transport';

export const terminalPrompter: Prompter = {
  async trustHostKey(host, keyType, fingerprint) {
    const answer = await ask(
      `${host} is not in known_hosts. Its ${keyType} key is ${fingerprint}.\nTrust it? (yes/no) `,
      process.stderr,
    );
    return /^y(es)?$/i.test(answer?.trim() ?? '');
  },
  async askSecret(prompt) {
    process.stderr.write(`${prompt}: `);
    const secret = await ask('', new Writable({ write: (_chunk, _encoding, done) => done() }));
    process.stderr.write('\n');
    return secret || undefined;
  },
};

/** Undefined on Ctrl-C or Ctrl-D. */
function ask(question: string, output: Writable): Promise<string | undefined> {
  const terminal = createInterface({ input: process.stdin, output, terminal: true });
  return new Promise<string | undefined>((resolve) => {
    terminal.on('close', () => resolve(undefined));
    terminal.question(question).then(resolve, () => resolve(undefined));
  }).finally(() => terminal.close());
}
