/** The only module that knows the toolkit, which is no longer maintained. */
import {
  provideVSCodeDesignSystem,
  vsCodeButton,
  vsCodeDropdown,
  vsCodeOption,
  vsCodeTextField,
} from '@vscode/webview-ui-toolkit';

provideVSCodeDesignSystem().register(vsCodeButton(), vsCodeDropdown(), vsCodeOption(), vsCodeTextField());

type Field = HTMLElement & { value: string };

function create(tag: string, attributes: Readonly<Record<string, string>>, ...children: (Node | string)[]): Field {
  const control = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) control.setAttribute(name, value);
  control.append(...children);
  return control as Field;
}

export function button(label: string, appearance: 'primary' | 'secondary', onClick: () => void): HTMLElement {
  const control = create('vscode-button', { appearance }, label);
  control.addEventListener('click', onClick);
  return control;
}

export function textField(label: string, value: string, onInput: (value: string) => void): HTMLElement {
  const control = create('vscode-text-field', { placeholder: label, 'aria-label': label, value });
  control.addEventListener('input', () => onInput(control.value));
  return control;
}

export function dropdown<Value extends string>(
  label: string,
  options: Readonly<Record<Value, string>>,
  value: Value,
  onChange: (value: Value) => void,
): HTMLElement {
  const choices = Object.entries<string>(options).map(([key, text]) =>
    create('vscode-option', { value: key, ...(key === value && { selected: '' }) }, text),
  );
  const control = create('vscode-dropdown', { 'aria-label': label }, ...choices);
  control.addEventListener('change', () => onChange(control.value as Value));
  return control;
}
