/* Traffic among far more ranks than there are cores, for mpibench and the sampler. */
#ifndef CROWD_H
#define CROWD_H

/* Every rank exchanges a message with every other. It yields while it waits, whatever MPI does. */
void talk_to_all(int size);

#endif
