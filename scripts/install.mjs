// Runs `npm ci` if the lock file is newer than the last install. It is JavaScript because it runs before tsx exists.
import { execSync } from 'node:child_process';
import { existsSync, mkdirSync, realpathSync, statSync, unlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import process from 'node:process';

/** @param {string} file */
const modified = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (modified('package-lock.json') > modified('node_modules/.package-lock.json')) {
  // A global install from a git URL passes --global down to here, and so has installed no build tools.
  execSync('npm ci --include=dev --ignore-scripts --global=false --prefix .', { stdio: 'inherit' });
}

// That same install links npm's temporary clone in place of the package, which then vanishes with the clone.
if (process.env.npm_config_global === 'true' && basename(process.cwd()).startsWith('git-clone')) {
  const installed = join(execSync('npm root --global', { encoding: 'utf8' }).trim(), 'muster');
  if (existsSync(installed) && realpathSync(installed) === realpathSync('.')) {
    unlinkSync(installed);
    mkdirSync(installed);
  }
}
