import { imageDimensionsFromData } from 'image-dimensions';
import type { Image, ImageLimits } from './answer.js';

/**
 * The image as a provider takes it, or why it would not. One refused image in the history fails every later request,
 * so the type comes from the bytes, whatever the server called it.
 */
export function checkImage(bytes: Buffer, limits: ImageLimits): Image | string {
  const found = measure(bytes);
  const type = limits.types.find((each) => each === `image/${found?.type}`);
  if (!found || !type) return `the model takes only ${limits.types.join(', ')}`;
  const data = bytes.toString('base64');
  const isTooWide = Math.max(found.width, found.height) > (limits.maxSide ?? Number.POSITIVE_INFINITY);
  return isTooWide || data.length > limits.maxBase64Length ? 'it is too large for the model' : { type, data };
}

function measure(bytes: Buffer): ReturnType<typeof imageDimensionsFromData> {
  try {
    return imageDimensionsFromData(bytes);
  } catch {
    return undefined;
  }
}
