import type { ImageType } from '../providers/types.js';

export interface Image {
  type: ImageType;
  /** Base64. */
  data: string;
}

export interface ImageLimits {
  types: ImageType[];
  maxBase64Length: number;
  maxSide?: number;
  notInErrors?: boolean;
}

/** What a model is told of a call, in no provider's shape. */
export interface Answer {
  isError: boolean;
  /** Never blank. */
  text: string;
  images: Image[];
  /** Of the whole text, if it was cut. */
  handle?: string;
}

export function failure(text: string): Answer {
  return { isError: true, text, images: [] };
}
