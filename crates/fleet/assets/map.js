// The canvas: roads, what happens on them, and moving about. Places are [longitude, latitude].

const METRES_A_DEGREE = 111195;
const ROAD_STYLES = [
  ["street", 1.2],
  ["main", 2.2],
  ["highway", 3.5],
];
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

export class MapView {
  scene = { vehicles: [], sensors: [], incidents: [], slowdowns: [], routes: [] };

  constructor(canvas, { roads, bounds: [[west, south], [east, north]] }, onChoose) {
    this.canvas = canvas;
    this.origin = [(west + east) / 2, (south + north) / 2];
    this.squeeze = Math.cos((this.origin[1] * Math.PI) / 180);
    this.paths = ROAD_STYLES.map(() => new Path2D());
    this.sections = Map.groupBy(roads, ([section]) => section);
    for (const [, kind, x0, y0, x1, y1] of roads)
      this.trace(this.paths[kind], [
        [x0, y0],
        [x1, y1],
      ]);
    const [width, height] = this.flat([east, south]).map((half) => Math.max(2 * half, 200));
    this.whole = 0.92 * Math.min(canvas.clientWidth / width, canvas.clientHeight / height);
    this.view = { x: 0, y: 0, scale: this.whole };
    this.listen(onChoose);
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  // Metres east and south of the map's middle.
  flat([lon, lat]) {
    return [(lon - this.origin[0]) * this.squeeze * METRES_A_DEGREE, (this.origin[1] - lat) * METRES_A_DEGREE];
  }

  toScreen(place) {
    const [x, y] = this.flat(place);
    const { view, canvas } = this;
    return [(x - view.x) * view.scale + canvas.clientWidth / 2, (y - view.y) * view.scale + canvas.clientHeight / 2];
  }

  fromScreen(left, top) {
    const { view, canvas } = this;
    const x = (left - canvas.clientWidth / 2) / view.scale + view.x;
    const y = (top - canvas.clientHeight / 2) / view.scale + view.y;
    return [this.origin[0] + x / this.squeeze / METRES_A_DEGREE, this.origin[1] - y / METRES_A_DEGREE];
  }

  trace(path, places) {
    for (const [index, place] of places.entries()) path[index ? "lineTo" : "moveTo"](...this.flat(place));
    return path;
  }

  pan(right, down) {
    this.view.x -= right / this.view.scale;
    this.view.y -= down / this.view.scale;
    this.draw();
  }

  zoom(factor, left, top) {
    const fixed = this.fromScreen(left, top);
    this.view.scale = Math.min(Math.max(this.view.scale * factor, this.whole / 2), Math.max(8, this.whole));
    const [x, y] = this.toScreen(fixed);
    this.pan(left - x, top - y);
  }

  listen(onChoose) {
    const { canvas } = this;
    const choose = (left, top) => {
      const isThere = ({ at }) => at && Math.hypot(this.toScreen(at)[0] - left, this.toScreen(at)[1] - top) < 8;
      onChoose(this.fromScreen(left, top), this.scene.vehicles.find(isThere));
    };
    let dragged = null;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      dragged = 0;
    };
    canvas.onpointermove = ({ movementX, movementY }) => {
      if (dragged === null) return;
      dragged += Math.hypot(movementX, movementY);
      this.pan(movementX, movementY);
    };
    canvas.onpointerup = ({ offsetX, offsetY }) => {
      if (dragged !== null && dragged < 4) choose(offsetX, offsetY);
      dragged = null;
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY);
    };
    canvas.onkeydown = ({ key }) => {
      const middle = [canvas.clientWidth / 2, canvas.clientHeight / 2];
      if (key in ARROWS) this.pan(...ARROWS[key].map((step) => step * 40));
      else if ("+=-".includes(key)) this.zoom(key === "-" ? 1 / 1.4 : 1.4, ...middle);
      else if (key === "Enter") choose(...middle);
    };
  }

  show(changes) {
    Object.assign(this.scene, changes);
    this.draw();
  }

  draw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      const { canvas } = this;
      const style = getComputedStyle(canvas);
      const colour = (name) => style.getPropertyValue(`--${name}`);
      [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((it) => it * devicePixelRatio);
      const pen = canvas.getContext("2d");
      pen.scale(devicePixelRatio, devicePixelRatio);
      pen.lineCap = pen.lineJoin = "round";
      pen.save();
      this.drawLines(pen, colour);
      pen.restore();
      this.drawMarks(pen, colour);
    });
  }

  drawLines(pen, colour) {
    const { scale } = this.view;
    const { routes, slowdowns, sensors, chosen, section } = this.scene;
    pen.translate(...this.toScreen(this.origin));
    pen.scale(scale, scale);
    const thickness = Math.min(Math.max(Math.sqrt(scale * 5), 0.4), 3);
    const stroke = (path, name, width, alpha = 1) => {
      Object.assign(pen, { strokeStyle: colour(name), lineWidth: (width * thickness) / scale, globalAlpha: alpha });
      pen.stroke(path);
    };
    const pathOf = (sections) => {
      const path = new Path2D();
      for (const [, , x0, y0, x1, y1] of sections.flatMap((it) => this.sections.get(it) ?? [])) {
        this.trace(path, [
          [x0, y0],
          [x1, y1],
        ]);
      }
      return path;
    };
    const slowed = (test) => pathOf(slowdowns.filter(([, percent]) => test(percent)).map(([it]) => it));
    const routesOf = (features) =>
      features.reduce((path, it) => this.trace(path, it.geometry?.coordinates ?? []), new Path2D());

    for (const { at, radius } of sensors.filter((it) => it.radius && it.slowdown > 1.05)) {
      Object.assign(pen, { fillStyle: colour("route"), globalAlpha: 0.08 });
      pen.beginPath();
      pen.arc(...this.flat(at), radius, 0, 2 * Math.PI);
      pen.fill();
    }
    for (const [kind, [name, width]] of ROAD_STYLES.entries()) stroke(this.paths[kind], name, width);
    stroke(pathOf([section]), "chosen", 10, 0.35);
    stroke(routesOf(routes), "route", 2, chosen ? 0.35 : 0.75);
    stroke(routesOf(routes.filter((it) => it.id === chosen)), "chosen", 4);
    stroke(
      slowed((percent) => percent >= 135 && percent < 250),
      "slow",
      4,
    );
    stroke(
      slowed((percent) => percent >= 250),
      "jam",
      4,
    );
    stroke(
      slowed((percent) => percent === null),
      "closed",
      5,
    );
  }

  drawMarks(pen, colour) {
    const { vehicles, sensors, incidents, chosen } = this.scene;
    Object.assign(pen, {
      strokeStyle: colour("panel"),
      font: "600 11px system-ui",
      textAlign: "center",
      textBaseline: "middle",
    });
    const mark = (at, name, size, { corners = 24, text } = {}) => {
      const [x, y] = this.toScreen(at);
      pen.beginPath();
      for (let corner = 0; corner < corners; corner++) {
        const angle = (2 * Math.PI * corner) / corners;
        pen.lineTo(x + size * Math.sin(angle), y - size * Math.cos(angle));
      }
      pen.closePath();
      Object.assign(pen, { fillStyle: colour(name), lineWidth: size / 2.5 });
      pen.stroke();
      pen.fill();
      pen.fillStyle = colour("panel");
      if (text) pen.fillText(text, x, y + 1);
    };
    for (const { at } of sensors) mark(at, "sensor", 4, { corners: 4 });
    for (const { at, cause } of incidents) {
      if (cause === "closure") mark(at, "closed", 7, { text: "×" });
      else mark(at, "jam", 10, { corners: 3, text: "!" });
    }
    const size = vehicles.length > 100 ? 3 : 6;
    for (const { at, type } of vehicles) if (at) mark(at, type === "van" ? "van" : "other", size);
    const own = vehicles.find(({ id }) => id === chosen);
    for (const [index, { at, state }] of own?.stops.entries() ?? []) {
      mark(at, state === "unreachable" ? "jam" : "chosen", 10, { corners: 4, text: `${index + 1}` });
    }
    if (own?.at) mark(own.at, "chosen", 8);
  }
}
