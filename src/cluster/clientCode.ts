/** Works wherever Muster has put its module: on a machine that is attached, and on the site. It holds no secret. */
export function clientCode(name: string): string {
  return `import sys
from pathlib import Path

sys.path.insert(0, str(Path.home() / ".muster" / "python"))
import muster

client = muster.connect(${JSON.stringify(name)})  # waits until every worker is usable
`;
}
