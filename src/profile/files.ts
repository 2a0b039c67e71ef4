import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { encodingOf } from '../model/encoding';
import { type Finding, MusterError, errorFinding, failure, messageOf } from '../model/finding';
import type { ClusterSpec } from '../model/spec';
import { suggest } from '../model/suggest';
import { type ParsedProfile, type Problem, parseProfile } from './parse';
import { readStart } from './readStart';

export const PROFILE_NAME = 'muster.yaml';

export interface Profile extends ParsedProfile {
  readonly file: string;
}

export function userProfilePath(): string {
  return join(homedir(), '.config', 'muster', PROFILE_NAME);
}

/** The profiles that exist in `folders`, then the user's own. An earlier one hides a later one's cluster. */
export function findProfiles(folders: readonly string[]): string[] {
  const candidates = [...folders.map((folder) => join(folder, PROFILE_NAME)), userProfilePath()];
  return [...new Set(candidates)].filter((file) => existsSync(file));
}

export async function readProfile(file: string): Promise<Profile> {
  let bytes: Buffer;
  try {
    bytes = await readStart(file);
  } catch (error) {
    const problem = {
      line: 1,
      column: 1,
      key: null,
      message: `${messageOf(error)}.`,
      fix: 'Check the path and its permissions.',
    };
    return { file, problems: [problem], clusters: [] };
  }
  return { file, ...parseProfile(new TextDecoder(encodingOf(bytes)).decode(bytes)) };
}

/** Keeps the file's encoding and byte order mark, and creates it if need be. */
export async function rewriteProfile(file: string, change: (text: string) => string): Promise<void> {
  const refuse = (error: unknown): never => {
    const fix = 'Check that it is writable, and saved as UTF-8 or UTF-16.';
    throw failure('profile-invalid', `${file} could not be changed.`, fix, [messageOf(error)]);
  };
  const bytes = existsSync(file) ? await readFile(file).catch(refuse) : Buffer.alloc(0);
  const encoding = encodingOf(bytes);
  let text = '';
  try {
    text = new TextDecoder(encoding, { ignoreBOM: true, fatal: true }).decode(bytes);
  } catch (error) {
    refuse(error);
  }
  const changed = Buffer.from(change(text), encoding === 'utf-8' ? 'utf8' : 'utf16le');
  await writeFile(file, encoding === 'utf-16be' ? changed.swap16() : changed).catch(refuse);
}

export function selectCluster(profiles: readonly Profile[], name: string): { spec: ClusterSpec; file: string } {
  for (const { file, problems, clusters } of profiles) {
    const cluster = clusters.find((candidate) => candidate.name === name);
    const [first, ...rest] = (cluster?.problems ?? problems).map((problem) => problemFinding(file, problem));
    if (first) throw new MusterError([first, ...rest]);
    if (cluster?.spec) return { spec: cluster.spec, file };
  }
  if (profiles.length === 0) {
    throw failure(
      'profile-missing',
      `There is no ${PROFILE_NAME} here or at ${userProfilePath()}.`,
      'Write one, or name one with --file.',
    );
  }
  const names = profiles.flatMap((profile) => profile.clusters.map((cluster) => cluster.name));
  const files = profiles.map((profile) => profile.file).join(' or ');
  throw failure(
    'cluster-undefined',
    `There is no cluster "${name}" in ${files}.`,
    names.length > 0 ? suggest(name, names) : 'Add it under `clusters`.',
  );
}

export function problemFinding(file: string, { line, column, key, message, fix }: Problem): Finding {
  return errorFinding('profile-invalid', `${file}:${line}:${column}: ${key === null ? '' : `${key}: `}${message}`, fix);
}
