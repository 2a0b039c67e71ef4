import * as vscode from 'vscode';

/** Thrown by a step that the user backs out of. */
export class Cancelled extends Error {}

/** Numbers its questions. */
export class Steps {
  total: number | undefined;
  private asked = 0;

  async pick<Value>(placeHolder: string, items: readonly (vscode.QuickPickItem & { value: Value })[]): Promise<Value> {
    this.asked += 1;
    const chosen = await vscode.window.showQuickPick(items, {
      title: this.title,
      placeHolder,
      ignoreFocusOut: true,
      matchOnDescription: true,
    });
    if (!chosen) throw new Cancelled();
    return chosen.value;
  }

  type(prompt: string, value: string, complaint: (text: string) => string | undefined): Promise<string> {
    this.asked += 1;
    return this.typeInstead(prompt, value, complaint);
  }

  /** The same step again, after a pick's "Other". */
  async typeInstead(
    prompt: string,
    value = '',
    complaint = (text: string): string | undefined => (text ? undefined : 'This cannot be empty.'),
  ): Promise<string> {
    const text = await vscode.window.showInputBox({
      title: this.title,
      prompt,
      value,
      ignoreFocusOut: true,
      validateInput: (typed) => complaint(typed.trim()),
    });
    if (text === undefined) throw new Cancelled();
    return text.trim();
  }

  private get title(): string {
    return `New Cluster${this.total === undefined ? '' : ` (${this.asked}/${this.total})`}`;
  }
}
