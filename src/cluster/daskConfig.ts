/** Fetches a site's Dask settings from where Dask itself would find them. */
import { remoteFile } from '../connection/remoteFiles';
import type { Site } from '../connection/site';
import { failure, linesOf } from '../model/finding';
import type { ConfigFile } from '../model/site';

/** Those that mention `jobqueue`, weakest first. */
export async function fetchJobqueueFiles(site: Site): Promise<ConfigFile[]> {
  const { stdout, stderr } = await site.call('run', { argv: ['bash', '-c', remoteFile('dask-config.sh')] });
  const listed = (kind: string): string[] =>
    stdout.split('\0').flatMap((row) => (row.startsWith(`${kind} `) ? row.slice(kind.length + 1) : []));
  const paths = listed('file').filter((path, at, all) => all.lastIndexOf(path) === at);
  const texts = await site.call('read', { paths });
  const files = [
    ...paths.map((name, at) => ({ name, text: texts[at] ?? '' })).filter(({ text }) => /jobqueue/i.test(text)),
    ...listed('variable').map(variableAsFile),
  ];
  if (files.length > 0) return files;
  throw failure(
    'import-failed',
    `There are no dask-jobqueue settings on ${site.name}.`,
    "Muster looked in /etc/dask, the default Python's etc/dask, ~/.config/dask and $DASK_CONFIG. Import yours as a file.",
    linesOf(stderr),
  );
}

/** Dask reads the value as a Python literal if it is one. YAML reads those lists, mappings and strings alike. */
function variableAsFile(assignment: string): ConfigFile {
  const [, name = '', value = ''] = /^(\w+)=(.*)$/s.exec(assignment) ?? [];
  const literal = /^(\[.*\]|\{.*\}|'[^']*'|"[^"]*")$/.test(value) ? value : JSON.stringify(value);
  const keys = name.slice('DASK_'.length).toLowerCase().split('__');
  return { name: `$${name}`, text: keys.reduceRight((inner, key) => `{ ${key}: ${inner} }`, literal) };
}
