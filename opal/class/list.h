/* Intrusive circular doubly linked lists. A list is a link that stands for no item. */
#ifndef TERN_LIST_H
#define TERN_LIST_H

#include "opal/class/compiler.h"

typedef struct tern_link {
    struct tern_link *next;
    struct tern_link *prev;
} tern_link_t;

/* The body may remove `link`, and no other. */
#define TERN_LIST_EACH(link, list)                                                      \
    for (tern_link_t * (link) = (list)->next, *after_ = (link)->next; (link) != (list); \
         (link) = after_, after_ = (link)->next)

static inline void tern_list_init(tern_link_t *list)
{
    list->next = list;
    list->prev = list;
}

/* Also true of an item's link after tern_list_init or tern_list_detach. */
static inline bool tern_list_is_empty(const tern_link_t *list)
{
    return list->next == list;
}

static inline void tern_list_append(tern_link_t *list, tern_link_t *link)
{
    tern_link_t *last = list->prev;
    link->prev = last;
    last->next = link;
    link->next = list;
    list->prev = link;
}

static inline void tern_list_remove(const tern_link_t *link)
{
    tern_link_t *next = link->next;
    tern_link_t *prev = link->prev;
    prev->next = next;
    next->prev = prev;
}

/* Removes a link that may be on no list, and leaves it fit to be detached again. */
static inline void tern_list_detach(tern_link_t *link)
{
    tern_list_remove(link);
    tern_list_init(link);
}

/* Appends a detached link; leaves one that is already on the list where it is. */
static inline void tern_list_enrol(tern_link_t *list, tern_link_t *link)
{
    if (tern_list_is_empty(link))
        tern_list_append(list, link);
}

#endif
