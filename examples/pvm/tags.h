/* The tags of the examples' messages, and the labels of their sections. */
#ifndef TAGS_H
#define TAGS_H

enum tag { READY = 1, WORK, RESULT, GONE };

enum label { DEALING = 1, COLLECTING, MERGING, RECEIVING, SORTING, WAVE, COUNTING };

#endif
