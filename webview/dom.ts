/** Text reaches the page only through textContent, so names and logs can never be markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Node[]
): HTMLElementTagNameMap[Tag] {
  const created = document.createElement(tag);
  created.className = className;
  created.append(...children);
  return created;
}

/** Leaves unchanged text alone, so that the user's selection survives an update. */
export function setText(target: HTMLElement, text: string): void {
  if (target.textContent !== text) target.textContent = text;
}

/** Like `setText`, but shows what is between backticks as code. */
export function setProse(target: HTMLElement, text: string): void {
  if (target.textContent === text.replaceAll('`', '')) return;
  const parts = text.split('`').map((part) => document.createTextNode(part));
  target.replaceChildren(...parts.map((part, at) => (at % 2 === 1 ? element('code', '', part) : part)));
}

export interface Component<Data> {
  readonly root: HTMLElement;
  update(data: Data): void;
}

/** Keeps one component for each key inside `root`, so focus and scroll position survive updates. */
export function keyedList<Data>(
  root: HTMLElement,
  keyOf: (data: Data) => string,
  create: () => Component<Data>,
): Component<readonly Data[]> {
  let shown = new Map<string, Component<Data>>();
  return {
    root,
    update(items) {
      const next = new Map<string, Component<Data>>();
      for (const item of items) {
        const component = shown.get(keyOf(item)) ?? create();
        component.update(item);
        next.set(keyOf(item), component);
      }
      for (const [key, component] of shown) if (!next.has(key)) component.root.remove();
      let cursor = root.firstElementChild;
      for (const component of next.values()) {
        if (component.root === cursor) cursor = cursor.nextElementSibling;
        else root.insertBefore(component.root, cursor);
      }
      shown = next;
    },
  };
}

/** Labelled values. */
export function definitions(className: string): Component<readonly (readonly [label: string, value: string])[]> {
  return keyedList(
    element('dl', className),
    ([label]) => label,
    () => {
      const [term, definition] = [element('dt', ''), element('dd', '')];
      return {
        root: element('div', '', term, definition),
        update([label, value]: readonly [string, string]) {
          setText(term, label);
          setText(definition, value);
        },
      };
    },
  );
}
