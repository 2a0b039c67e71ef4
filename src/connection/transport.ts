import type { Duplex, Readable, Writable } from 'node:stream';

/** A logged-in host. The relay needs only `shell`; a client on the laptop also needs `dial`. */
export interface Transport {
  /** A bash that reads its commands from `stdin`. */
  readonly shell: { readonly stdin: Writable; readonly stdout: Readable; readonly stderr: Readable };
  /** Resolves when the shell has gone, with the cause if one is known. */
  readonly closed: Promise<string | undefined>;
  dial(host: string, port: number): Promise<Duplex>;
  close(): void;
}

/** How a front end asks the user. Without one, nothing is asked and the login fails with advice. */
export interface Prompter {
  trustHostKey(host: string, keyType: string, fingerprint: string): Promise<boolean>;
  askSecret(prompt: string): Promise<string | undefined>;
}

/** Where a front end keeps the tokens that the user types. */
export interface SecretStore {
  get(key: string): PromiseLike<string | undefined>;
  store(key: string, value: string): PromiseLike<void>;
  delete(key: string): PromiseLike<void>;
}

export interface LoginOptions {
  readonly secrets?: SecretStore;
  readonly sshConfig?: string | undefined;
  readonly prompter?: Prompter | undefined;
}
