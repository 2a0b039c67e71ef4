import { readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { type BuildOptions, buildSync } from 'esbuild';

// ssh2's native add-ons are optional, and would tie the bundle to one platform.
const node: BuildOptions = { platform: 'node', target: 'node20', external: ['vscode', 'cpu-features', '*.node'] };

const BUNDLES: readonly BuildOptions[] = [
  { ...node, entryPoints: ['src/extension.ts'], outfile: 'dist/extension.js' },
  { ...node, entryPoints: ['src/cli/main.ts'], outfile: 'dist/cli.js', banner: { js: '#!/usr/bin/env node' } },
  { entryPoints: ['webview/main.ts', 'webview/main.css'], outdir: 'dist/webview', target: 'chrome120' },
];

const inputs = BUNDLES.flatMap((bundle) =>
  Object.keys(
    buildSync({ ...bundle, bundle: true, minify: true, legalComments: 'none', metafile: true }).metafile.inputs,
  ),
);
const packages = new Set(inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []));

function licenceOf(folder: string): string {
  const { name, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8')) as {
    name: string;
    license?: string;
  };
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  return `==== ${name} ====\n\n${file ? readFileSync(`${folder}/${file}`, 'utf8') : license}\n`;
}

writeFileSync('dist/THIRD_PARTY_LICENSES.txt', [...packages].sort().map(licenceOf).join('\n'));
