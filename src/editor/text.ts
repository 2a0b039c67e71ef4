/** VS Code finds markup in strings that look plain. These keep a site's or a log's words inert. */
const BREAK = '\u200B';

/** Notifications turn `[label](command:...)` into a link. */
export function withoutLinks(text: string): string {
  return text.replaceAll('](', `]${BREAK}(`);
}

/** Status bar items and quick picks turn `$(name)` into an icon. */
export function withoutIcons(text: string): string {
  return text.replaceAll('$(', `$${BREAK}(`);
}
