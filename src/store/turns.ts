/** Runs `work` after all earlier work on the same name has ended. */
export function inTurn<Result>(turns: Map<string, Promise<unknown>>, name: string, work: () => Promise<Result>) {
  const result = (turns.get(name) ?? Promise.resolve()).then(work);
  const leave = () => turns.get(name) === turn && turns.delete(name);
  const turn: Promise<unknown> = result.then(leave, leave);
  turns.set(name, turn);
  return result;
}
