// Keeping the keyboard's place while the page changes.

// markFocus gives a function that puts the focus back. If its element has gone, the nearest
// one around it takes the focus, and never another button, which a second Enter would press.
export function markFocus() {
  const around = [];
  for (let node = document.activeElement; node && node !== document.body; node = node.parentElement) around.push(node);
  return () => {
    const nearest = around.find((node) => node.isConnected);
    if (!nearest || document.activeElement !== document.body) return;
    if (nearest !== around[0]) nearest.tabIndex = -1;
    nearest.focus({ preventScroll: true });
  };
}
