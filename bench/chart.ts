const WIDTH = 860;
const LABELS = 400;
const ROW = 22;
const TOP = 40;
/** Longer bars are cut here, so that one row does not flatten the rest. */
const LONGEST = 6;
const SCALE = (WIDTH - LABELS - 60) / LONGEST;

/** An SVG of one bar for each ratio, with a line where the best peer stands. */
export function chart(bars: { label: string; ratio: number }[]): string {
  const height = TOP + bars.length * ROW + 10;
  const peer = LABELS + SCALE;
  const rows = bars.map(({ label, ratio }, at) => {
    const y = TOP + at * ROW;
    const length = Math.round(Math.min(ratio, LONGEST) * SCALE);
    return [
      `<text x="${LABELS - 8}" y="${y + 12}" text-anchor="end">${label.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</text>`,
      `<rect x="${LABELS}" y="${y}" width="${length}" height="15" fill="#2f6fb3"/>`,
      `<text x="${Math.max(LABELS + length, peer) + 6}" y="${y + 12}">${ratio.toFixed(1)}×</text>`,
    ].join('');
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="13">`,
    '<rect width="100%" height="100%" fill="white"/>',
    `<text x="${peer}" y="22" text-anchor="middle">best peer</text>`,
    `<text x="${WIDTH - 10}" y="22" text-anchor="end" fill="#666">bars end at ${LONGEST}×</text>`,
    ...rows,
    `<line x1="${peer}" x2="${peer}" y1="28" y2="${height - 6}" stroke="#222" stroke-dasharray="3 3"/>`,
    '</svg>\n',
  ].join('\n');
}
