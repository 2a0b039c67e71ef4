import * as vscode from 'vscode';
import { type Definition, scriptsAsText, scriptsOf } from '../cluster/clusters';

const SCHEME = 'muster-scripts';

/** Shows a cluster's scripts in a read-only editor. */
export class ScriptPreviews implements vscode.Disposable {
  private readonly texts = new Map<string, string>();
  private readonly changes = new vscode.EventEmitter<vscode.Uri>();
  private readonly registration = vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    onDidChange: this.changes.event,
    provideTextDocumentContent: (uri) => this.texts.get(uri.path),
  });

  async show(definition: Definition): Promise<void> {
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${definition.spec.name}.sh` });
    this.texts.set(uri.path, scriptsAsText(scriptsOf(definition)));
    this.changes.fire(uri);
    await vscode.window.showTextDocument(uri);
  }

  dispose(): void {
    this.registration.dispose();
    this.changes.dispose();
  }
}
