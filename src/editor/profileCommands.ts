import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import * as vscode from 'vscode';
import { PROFILE_NAME, userProfilePath } from '../profile/files';
import { STARTER_PROFILE } from '../profile/starter';
import type { Request } from './request';

/** Opens the profile at its first problem, after writing a starter if there is none. */
export async function openProfile({ catalog, entry }: Request): Promise<void> {
  const candidates = catalog.profiles.filter(({ file }) => entry?.file === undefined || file === entry.file);
  const problems = candidates.flatMap((profile) => {
    const parts = [profile, ...profile.clusters.filter(({ name }) => entry === undefined || name === entry.name)];
    return parts.flatMap((part) => part.problems.map((problem) => ({ ...problem, file: profile.file })));
  });
  const { file, line, column } = problems[0] ?? {
    file: candidates[0]?.file ?? (await writeStarter()),
    line: 1,
    column: 1,
  };
  await vscode.window.showTextDocument(vscode.Uri.file(file), {
    selection: new vscode.Range(line - 1, column - 1, line - 1, column - 1),
  });
  await catalog.reload();
}

export async function offerStarterProfile(): Promise<void> {
  const create = `Create ${PROFILE_NAME}`;
  const answer = await vscode.window.showInformationMessage(
    `Clusters are described in ${PROFILE_NAME}, and there is none yet.`,
    create,
  );
  if (answer === create) await vscode.commands.executeCommand('muster.openProfile');
}

async function writeStarter(): Promise<string> {
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
  const file = folder === undefined ? userProfilePath() : join(folder, PROFILE_NAME);
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, STARTER_PROFILE, { flag: 'wx' });
  return file;
}
