/** The only module that knows the toolkit, which is no longer maintained. */
import { provideVSCodeDesignSystem, vsCodeButton } from '@vscode/webview-ui-toolkit';

provideVSCodeDesignSystem().register(vsCodeButton());

export function button(label: string, appearance: 'primary' | 'secondary', onClick: () => void): HTMLElement {
  const control = document.createElement('vscode-button');
  control.textContent = label;
  control.setAttribute('appearance', appearance);
  control.addEventListener('click', onClick);
  return control;
}
