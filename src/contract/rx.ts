// The index of RxJS loads all of its 200 modules, which would add a quarter to the time to the first call.
export { Observable } from 'rxjs/internal/Observable';
export { filter } from 'rxjs/internal/operators/filter';
export { map } from 'rxjs/internal/operators/map';
export { Subject } from 'rxjs/internal/Subject';
