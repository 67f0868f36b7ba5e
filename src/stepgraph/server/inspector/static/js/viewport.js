// The part of a drawing that is in its frame.

const MARGIN = 28;
const [SMALLEST, ILLEGIBLE, LEGIBLE, LARGEST_FIT, LARGEST] = [0.02, 0.45, 0.85, 1.1, 3];

/** Until it is moved by hand, it shows the whole, or if that would be illegible, what is followed. */
export function viewport(canvas, scene, { width, height }) {
  let [x, y, scale] = [0, 0, 1];
  let [moved, whole, followed] = [false, false, { x: 0, y: 0 }];
  const place = () => scene.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);

  function settle() {
    if (moved) return;
    const frame = canvas.getBoundingClientRect();
    const room = Math.min((frame.width - 2 * MARGIN) / width, (frame.height - 2 * MARGIN) / height);
    scale = room < ILLEGIBLE && !whole ? LEGIBLE : clamp(room, SMALLEST, LARGEST_FIT);
    const offset = (seen, length, middle) => {
      const spare = seen - length * scale;
      return spare >= MARGIN ? spare / 2 : clamp(seen / 2 - middle * scale, spare - MARGIN, MARGIN);
    };
    [x, y] = [offset(frame.width, width, followed.x), offset(frame.height, height, followed.y)];
    place();
  }

  function pan({ buttons, movementX, movementY }) {
    if (buttons !== 1) return;
    [x, y, moved] = [x + movementX, y + movementY, true];
    place();
  }

  function zoom(event) {
    const pageScrolls = document.documentElement.scrollHeight > innerHeight;
    if (pageScrolls && !event.ctrlKey) return;
    event.preventDefault();
    const frame = canvas.getBoundingClientRect();
    const [atX, atY] = [event.clientX - frame.left, event.clientY - frame.top];
    const by = clamp(scale * Math.exp(-event.deltaY / 500), SMALLEST, LARGEST) / scale;
    [x, y, scale, moved] = [atX + (x - atX) * by, atY + (y - atY) * by, scale * by, true];
    place();
  }

  new ResizeObserver(settle).observe(canvas);
  canvas.addEventListener("pointermove", pan);
  canvas.addEventListener("wheel", zoom);
  return {
    fit() {
      [moved, whole] = [false, true];
      settle();
    },
    follow(point) {
      followed = point;
      settle();
    },
  };
}

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
