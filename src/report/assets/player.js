// Plays the frames of `animation.rs`: one canvas for each controller, on one clock.
(() => {
  const root = document.getElementById("player");
  const find = (selector) => root.querySelector(selector);
  const { shapes, scenes } = JSON.parse(find("script").textContent);
  const [button, slider, clock, speeds, picker] = ["button", "input", "output", "[name=speed]", "[name=scene]"].map(find);
  const [WIDTH, HEIGHT] = [720, 540];
  let stages, backdrop, view, duration, time, last;
  let playing = !matchMedia("(prefers-reduced-motion: reduce)").matches;

  // Each shape with its own numbers from a frame.
  function parts(frame) {
    let start = 1;
    return shapes.map(([kind, count, scenery]) => ({ kind, scenery, start, numbers: frame.slice(start, (start += count)) }));
  }

  // One view for all controllers, which a run that fails may leave.
  function fit(runs) {
    const survivors = runs.filter((run) => run.status === "succeeded");
    const box = [Infinity, Infinity, -Infinity, -Infinity];
    const include = (x, y, dx = 0, dy = dx) =>
      box.splice(0, 4, Math.min(box[0], x - dx), Math.min(box[1], y - dy), Math.max(box[2], x + dx), Math.max(box[3], y + dy));
    if (backdrop) [0, 1].forEach((far) => include(...backdrop.corner.map((low, axis) => low + far * backdrop.size[axis] * backdrop.pixel)));
    for (const frame of (survivors.length ? survivors : runs).flatMap((run) => run.frames)) {
      for (const { kind, numbers: [x, y, a, b] } of parts(frame)) {
        if (kind === "line") include(a, b);
        include(x, y, ...({ circle: [Math.abs(a)], box: [Math.abs(a) / 2, Math.abs(b) / 2] }[kind] ?? []));
      }
    }
    const scale = (backdrop ? 1 : 0.88) * Math.min(WIDTH / (box[2] - box[0] || 1), HEIGHT / (box[3] - box[1] || 1));
    return { scale, x: (box[0] + box[2]) / 2, y: (box[1] + box[3]) / 2 };
  }

  function load() {
    const scene = scenes[picker.selectedIndex];
    const runs = scene.runs.filter((run) => run.frames.length);
    backdrop = scene.backdrop && { ...scene.backdrop, shape: new Path2D() };
    backdrop?.shape.addPath(new Path2D(backdrop.path), new DOMMatrix([backdrop.pixel, 0, 0, backdrop.pixel, ...backdrop.corner]));
    find(".stages").replaceChildren();
    stages = runs.map((run) => {
      const figure = find(".stages").appendChild(document.createElement("figure"));
      const canvas = figure.appendChild(Object.assign(document.createElement("canvas"), { width: WIDTH, height: HEIGHT }));
      figure.appendChild(document.createElement("figcaption")).textContent = `${run.name}: ${run.status.replace("_", "-")}`;
      return { run, context: canvas.getContext("2d") };
    });
    [view, duration, time] = [fit(runs), Math.max(1e-9, ...runs.map((run) => run.frames.at(-1)[0])), 0];
    // Real time, unless that would be over in a blink or take minutes.
    const usual = duration >= 1 && duration <= 30 ? 1 : Number((duration / 10).toPrecision(1));
    speeds.replaceChildren(...[0.1, 0.25, 1, 4].map((share) => new Option(`${Number((share * usual).toPrecision(3))}×`, share * usual, false, share === 1)));
  }

  function draw({ run, context }) {
    const next = run.frames.findIndex((frame) => frame[0] > time);
    const past = next < 0 ? run.frames : run.frames.slice(0, Math.max(next, 1));
    const [before, after] = [past.at(-1), run.frames[next] ?? past.at(-1)];
    const share = after === before ? 0 : (time - before[0]) / (after[0] - before[0]);
    context.reset();
    context.setTransform(view.scale, 0, 0, -view.scale, WIDTH / 2 - view.scale * view.x, HEIGHT / 2 + view.scale * view.y);
    context.lineCap = context.lineJoin = "round";
    if (backdrop) {
      [context.fillStyle, context.strokeStyle, context.lineWidth] = ["#d5d9de", "#7b848f", 1 / view.scale];
      context.fill(backdrop.shape);
      context.stroke(backdrop.shape);
    }
    for (const { kind, scenery, start, numbers: [x, y, a, b, angle] } of parts(before.map((value, i) => value + share * (after[i] - value)))) {
      context.save();
      context.fillStyle = context.strokeStyle = scenery ? "#c0c5cc" : `rgb(${run.colour})`;
      context.lineWidth = (kind === "trail" ? 2 : scenery ? 4 : 8) / view.scale;
      context.beginPath();
      if (kind === "circle") {
        context.arc(x, y, Math.abs(a), 0, 2 * Math.PI);
      } else if (kind === "box") {
        context.translate(x, y);
        context.rotate(angle);
        context.rect(-a / 2, -b / 2, a, b);
      } else {
        const earlier = kind === "line" ? [[a, b]] : past.map((frame) => frame.slice(start, start + 2));
        [...earlier, [x, y]].forEach((point) => context.lineTo(...point));
      }
      kind === "circle" || kind === "box" ? context.fill() : context.stroke();
      context.restore();
    }
  }

  function tick(now) {
    if (playing) time = time >= duration ? 0 : Math.min(duration, time + (Math.min(now - (last ?? now), 100) / 1000) * speeds.value);
    last = now;
    stages.forEach(draw);
    slider.value = (1000 * time) / duration;
    clock.textContent = `${duration < 1 ? time.toPrecision(3) : time.toFixed(2)} s`;
    button.textContent = playing ? "Pause" : "Play";
    requestAnimationFrame(tick);
  }

  picker.append(...scenes.map((scene) => new Option(scene.label)));
  picker.onchange = load;
  button.onclick = () => (playing = !playing);
  slider.oninput = () => ([playing, time] = [false, (duration * slider.value) / 1000]);
  load();
  tick(performance.now());
})();
