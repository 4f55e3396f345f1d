import { useSyncExternalStore } from 'react';

export type Theme = 'light' | 'dark';

const STORAGE_KEY = 'runspan-theme';
const CHANGED = 'runspan-theme-changed';
const DARK_SYSTEM = '(prefers-color-scheme: dark)';

function systemTheme(): Theme {
  return matchMedia(DARK_SYSTEM).matches ? 'dark' : 'light';
}

function currentTheme(): Theme {
  const chosen = localStorage.getItem(STORAGE_KEY);
  return chosen === 'light' || chosen === 'dark' ? chosen : systemTheme();
}

function subscribe(notify: () => void): () => void {
  const system = matchMedia(DARK_SYSTEM);
  system.addEventListener('change', notify);
  addEventListener(CHANGED, notify);
  return () => {
    system.removeEventListener('change', notify);
    removeEventListener(CHANGED, notify);
  };
}

export function useTheme(): Theme {
  return useSyncExternalStore(subscribe, currentTheme);
}

/** Choosing the system's theme goes back to following it. */
export function chooseTheme(theme: Theme): void {
  if (theme === systemTheme()) localStorage.removeItem(STORAGE_KEY);
  else localStorage.setItem(STORAGE_KEY, theme);
  dispatchEvent(new Event(CHANGED));
}
