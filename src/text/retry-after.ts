/** How many milliseconds a response asks us to wait. The header holds seconds or a date. */
export function retryAfterOf({ headers }: Response, maxMs = Infinity): number | undefined {
  const value = headers.get('retry-after')?.trim() ?? '';
  const ms = /^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return ms > 0 ? Math.min(ms, maxMs) : undefined;
}
