/** Commands about everything on a host. */
import { type Finding, MusterError, findingsOf, formatFinding } from '../model/finding';
import { count, siteName, workerRatio } from '../model/format';
import { hasEnded } from '../model/snapshot';
import { problemFinding } from '../profile/files';
import { table } from './render';
import { EXIT, type Session } from './session';

export function listClusters(session: Session): Promise<number> {
  return reportOnHosts(
    session,
    'clusters',
    (host) => session.clusters.latest(host),
    (clusters) =>
      listing(
        ['NAME', 'HOST', 'STATE', 'WORKERS', 'LAUNCH'],
        clusters.map((snapshot) => [
          snapshot.name,
          siteName(snapshot.host),
          snapshot.state,
          workerRatio(snapshot),
          snapshot.launchId,
        ]),
      ),
  );
}

export function listLaunches(session: Session): Promise<number> {
  const gather = async (
    host: string | null,
  ): Promise<{ name: string; host: string | null; launchId: string; state: string }[]> =>
    (await session.clusters.history(host)).map(({ name, launchId, state }) => ({ name, host, launchId, state }));
  return reportOnHosts(session, 'launches', gather, (launches) =>
    listing(
      ['LAUNCH', 'NAME', 'HOST', 'STATE'],
      launches.map(({ launchId, name, host, state }) => [launchId, name, siteName(host), state]),
    ),
  );
}

export async function clean(session: Session, [name]: string[]): Promise<number> {
  const remove = async (host: string | null): Promise<string[]> => {
    const ended = (await session.clusters.history(host)).filter(
      (launch) => hasEnded(launch.state) && (name === undefined || launch.name === name),
    );
    for (const { cluster } of ended) await cluster.remove();
    return ended.map(({ launchId }) => launchId);
  };
  return reportOnHosts(
    session,
    'removed',
    remove,
    (ids) => `Deleted ${count(ids.length, 'ended launch', 'ended launches')}.`,
    name,
  );
}

function listing(heading: string[], rows: string[][]): string {
  return rows.length > 0 ? table([heading, ...rows]) : 'No cluster has been launched.';
}

/** A host that cannot be reached is reported, and does not hide the others. */
async function reportOnHosts<Item>(
  session: Session,
  key: string,
  gather: (host: string | null) => Promise<Item[]>,
  render: (items: Item[]) => string,
  name?: string,
): Promise<number> {
  const items: Item[] = [];
  const findings: Finding[] = [];
  for (const host of name === undefined ? await hostsOf(session) : [await session.hostOf(name)]) {
    await gather(host).then(
      (found) => items.push(...found),
      (error: unknown) => findings.push(...findingsOf(error)),
    );
  }
  session.report({ [key]: items, findings }, render(items));
  for (const finding of findings) console.error(formatFinding(finding));
  return findings.length > 0 ? EXIT.failed : EXIT.done;
}

/** --host, or else the profiles' hosts, or else this machine. */
async function hostsOf(session: Session): Promise<(string | null)[]> {
  if (session.options.host !== undefined) return [session.options.host];
  const profiles = await session.profiles();
  const [problem, ...problems] = profiles.flatMap((profile) =>
    profile.problems.map((entry) => problemFinding(profile.file, entry)),
  );
  if (problem) throw new MusterError([problem, ...problems]);
  const hosts = profiles.flatMap((profile) => profile.clusters.map(({ host }) => host));
  return hosts.length > 0 ? [...new Set(hosts)] : [null];
}
