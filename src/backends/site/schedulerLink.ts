import { failure, messageOf } from '../../model/finding';
import type { Observation, Telemetry } from '../../model/observation';
import type { ClientAccess } from '../backend';
import type { RunFolder } from './runFolder';

interface Contact {
  readonly protocol: string;
  readonly port: number;
  readonly httpPort: number;
  readonly addresses: readonly { readonly interface: string; readonly host: string }[];
}

interface Route {
  readonly contact: Contact;
  readonly token: string;
  /** The scheduler's address that the login node reaches, if any. */
  readonly host: string | null;
  readonly triedAt: number;
}

const RELOCATE_MS = 60_000;
const RETIRE_SECONDS = 60;

/** Talks to a launch's scheduler from the login node, or reads its report file when no address works. */
export class SchedulerLink {
  private route: Route | undefined;

  constructor(private readonly folder: RunFolder) {}

  async observe(now: number): Promise<Pick<Observation, 'scheduler' | 'telemetry'>> {
    const route = await this.findRoute();
    if (!route) return { scheduler: null, telemetry: null };
    const { contact, host } = route;
    const text = (await this.fetch('state')) ?? (await this.folder.read('telemetry.json'))[0];
    const report = text ? (JSON.parse(text) as Omit<Telemetry, 'age'> & { at: number }) : null;
    return {
      scheduler: {
        address: `${contact.protocol}://${host ?? contact.addresses[0]?.host}:${contact.port}`,
        dashboardPort: contact.httpPort,
      },
      telemetry: report && { ...report, age: Math.max(0, now - report.at) },
    };
  }

  /** Best effort: Dask recomputes whatever could not be moved. */
  async retire(workers: readonly string[]): Promise<void> {
    await this.findRoute();
    await this.fetch('retire', { body: JSON.stringify(workers), timeout: RETIRE_SECONDS });
  }

  async clientAccess(): Promise<ClientAccess> {
    const { site } = this.folder;
    const [route, [certificate, key]] = await Promise.all([this.findRoute(), this.folder.read('tls.crt', 'tls.key')]);
    const onSite = 'Run your Python on the site, and reach the cluster there with muster.connect.';
    const host = route?.host;
    if (!route || !host || !certificate || !key) {
      throw failure('scheduler-unreachable', `${site.name} cannot reach the scheduler, so no tunnel can.`, onSite);
    }
    const dial: ClientAccess['dial'] = () => site.dial(host, route.contact.port);
    const trial = await site.dial(host, route.contact.httpPort).catch((error: unknown) => {
      throw failure(
        'tunnel-refused',
        `${site.name} refused a tunnel to the scheduler. It may forbid port forwarding.`,
        onSite,
        [messageOf(error)],
      );
    });
    trial.destroy();
    return { protocol: route.contact.protocol, tls: { certificate, key }, dial };
  }

  private async findRoute(): Promise<Route | undefined> {
    if (this.route && (this.route.host !== null || Date.now() < this.route.triedAt + RELOCATE_MS)) return this.route;
    const [contactText, tokenText] = await this.folder.read('scheduler.json', 'token');
    if (!contactText || !tokenText) return undefined;
    const contact = JSON.parse(contactText) as Contact;
    const token = tokenText.trim();
    const host = await this.folder.site.call('locate', {
      hosts: contact.addresses.map((entry) => entry.host),
      port: contact.httpPort,
      token,
    });
    this.route = { contact, token, host, triedAt: Date.now() };
    return this.route;
  }

  private async fetch(name: string, options: { body?: string; timeout?: number } = {}): Promise<string | null> {
    if (!this.route?.host) return null;
    const { host, token, contact } = this.route;
    return this.folder.site.call('fetch', {
      host,
      port: contact.httpPort,
      token,
      path: `/muster/v1/${name}`,
      ...options,
    });
  }
}
