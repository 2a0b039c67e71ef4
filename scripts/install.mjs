// Runs `npm ci` if the lock file is newer than the last install. It is JavaScript because it runs before tsx exists.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';

/** @param {string} file */
const modified = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (modified('package-lock.json') > modified('node_modules/.package-lock.json')) {
  execSync('npm ci --include=dev --ignore-scripts', { stdio: 'inherit' });
}
