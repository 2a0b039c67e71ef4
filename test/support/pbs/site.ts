import { mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { quote, quoteAll } from '../../../src/backends/common/shell';
import { PYTHON, temporaryFolder } from '../basics';
import { Laptop } from '../laptop';

/** A login node of its own stand-in PBS. Jobs really run, on this machine. */
export class PbsSite extends Laptop {
  server = temporaryFolder();
  /** The keys that every cluster here needs. */
  base = { backend: 'pbs', python: join(this.server, 'bin', 'loopback-python') };

  constructor() {
    super();
    for (const folder of ['bin', 'jobs']) mkdirSync(join(this.server, folder));
    const install = (name, line) =>
      writeFileSync(join(this.server, 'bin', name), `#!/bin/bash\n${line}\n`, { mode: 0o755 });
    for (const name of ['qsub', 'qstat', 'qselect', 'qdel', 'pbsdsh'])
      install(name, `exec ${quoteAll([PYTHON, '-BS', join(__dirname, 'commands.py'), name])} "$@"`);
    // On a site the scheduler listens on every interface, which a test has no business doing.
    install('loopback-python', `exec ${quote(PYTHON)} "\${@/#0.0.0.0/127.0.0.1}"`);
    Object.assign(this.env, { PBS_HOME: this.server, PATH: join(this.server, 'bin') + delimiter + this.env.PATH });
  }

  /** One of `history`, `busy`, `down`, `slow-epilogue` and `torque`. */
  set(setting, isOn = true) {
    if (isOn) writeFileSync(join(this.server, setting), '');
    else rmSync(join(this.server, setting));
    return this;
  }

  /** The state of every job that was ever submitted, by id. Arrays appear as their subjobs. */
  states() {
    const stateOf = (id) => JSON.parse(readFileSync(join(this.server, 'jobs', id, 'attributes'), 'utf8')).job_state;
    const ids = readdirSync(join(this.server, 'jobs')).filter((id) => !id.includes('[]'));
    return Object.fromEntries(ids.map((id) => [id, stateOf(id)]));
  }
}
