import type { ClusterSpec } from '../model/spec';
import type { Script } from './backend';
import { previewInitScript } from './databricks/initScript';
import { previewJobScripts } from './site/scripts';

/** What a launch would run, without connecting to anything. */
export function previewScripts(spec: ClusterSpec, profileFolder: string): Script[] {
  return spec.databricks
    ? [previewInitScript({ ...spec, databricks: spec.databricks })]
    : previewJobScripts(spec, profileFolder);
}
