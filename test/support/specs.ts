import assert from 'node:assert/strict';
import { stringify } from 'yaml';
import { parseProfile } from '../../src/profile/parse';

/** The spec of a cluster called `c`, from YAML text or an object. */
export function specOf(cluster) {
  const text = typeof cluster === 'string' ? `clusters:\n  c: ${cluster}` : stringify({ clusters: { c: cluster } });
  const { problems, clusters } = parseProfile(text);
  assert.deepEqual([...problems, ...clusters[0].problems], []);
  return clusters[0].spec;
}
