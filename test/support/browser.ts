import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { which } from '../../scripts/toolchain';
import { ROOT } from './basics';

const BROWSER_FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--no-proxy-server',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

export function openBrowser() {
  return chromium.launch({
    executablePath: which('chromium', 'chromium-browser', 'google-chrome'),
    args: BROWSER_FLAGS,
  });
}

export function screenshotPath(name) {
  return join(ROOT, 'test-results', `${name.replace(/\W+/g, '-')}.png`);
}
