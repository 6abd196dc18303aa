// The part of the Navigation API that the console uses. TypeScript does not declare it, and older browsers lack it.

interface NavigateEvent extends Event {
  navigationType: "push" | "replace" | "reload" | "traverse";
}

interface Window {
  navigation?: {
    addEventListener(type: "navigate", listener: (event: NavigateEvent) => void, options?: AddEventListenerOptions): void;
  };
}
